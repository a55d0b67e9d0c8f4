"""Opening a run's files with the user's settings."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from nestcep.errors import InputError, unknown
from nestcep.readers.archives import recognise
from nestcep.readers.columns import NO_COLUMN, Quantity, is_usual_name
from nestcep.readers.formats import read_table
from nestcep.readers.labels import choose_star
from nestcep.readers.layout import FileSpec, Layout
from nestcep.readers.table import Table, key
from nestcep.readers.units import ratio


def _read(spec: FileSpec, folder: Path, quantity: Quantity, layout: Layout) -> Table:
    """The whole of a file. The names that the user gave help to find its header."""
    given = {key(str(name)) for own in (spec, layout) for name in (*own.columns.values(), *own.where, *own.ignore)}
    known = cache(lambda name: key(name) in given or is_usual_name(quantity, name))
    return recognise(read_table(folder / Path(spec.path).expanduser(), known))


def _narrowed(table: Table, spec: FileSpec, quantity: Quantity, star: str | None) -> Table:
    for role in spec.columns:
        if role not in quantity.roles:
            raise table.error(unknown("role of a column", role, quantity.roles))
    for name, values in spec.where.items():
        table = table.where(name, values)
    return choose_star(table.hide(map(table.named, spec.ignore)), spec, star)


def open_table(spec: FileSpec, folder: Path, quantity: Quantity, star: str | None = None) -> Table:
    """The rows of a file that `spec` asks for, or those of the `star` in a table of several."""
    return _narrowed(_read(spec, folder, quantity, spec), spec, quantity, star)


def open_tables(
    files: Sequence[tuple[FileSpec, Quantity]], layout: Layout, folder: Path, star: str | None = None
) -> Iterator[tuple[Table, FileSpec]]:
    """Each file as `open_table` gives it, and its settings with those of the run's `layout` that suit it added."""
    tables = [_read(spec, folder, quantity, layout) for spec, quantity in files]
    _check_layout(layout, tables, [quantity for _, quantity in files])
    for table, (spec, quantity) in zip(tables, files, strict=True):
        spec = _with_layout(spec, layout, table, quantity, alone=len(files) == 1)
        yield _narrowed(table, spec, quantity, star), spec


def _check_layout(layout: Layout, tables: Sequence[Table], quantities: Sequence[Quantity]) -> None:
    """Refuse a setting that suits none of the files, since it would otherwise be lost without a word."""
    roles = dict.fromkeys(role for quantity in quantities for role in quantity.roles)
    for role in layout.columns:
        if role not in roles:
            raise InputError(unknown("role of a column", role, roles))
    for name in (*layout.columns.values(), *layout.where, *layout.ignore):
        if name != NO_COLUMN and not any(table.has(name) for table in tables):
            tables[0].named(name)  # raises the error, with a suggestion
    for unit in filter(None, (layout.unit, layout.error_unit)):
        if not any(_takes(quantity, unit) for quantity in quantities):
            raise InputError(f"the unit {unit!r} cannot be converted to {quantities[0].unit}. Check its spelling.")
    for name in layout.time_format if isinstance(layout.time_format, dict) else ():
        if not any(_is_named(table.path, name) for table in tables):
            raise InputError(f"in the time format, {unknown('file', name, [table.path.name for table in tables])}")


def _takes(quantity: Quantity, unit: str) -> bool:
    return not quantity.unit or ratio(unit, quantity.unit) is not None


def _is_named(path: Path, name: str) -> bool:
    """Whether `name` is a file's path, or the end of it."""
    parts = Path(name).parts
    return path.parts[-len(parts) :] == parts or path.resolve() == Path(name).resolve()


def _with_layout(spec: FileSpec, layout: Layout, table: Table, quantity: Quantity, *, alone: bool) -> FileSpec:
    """A file's own settings come first. One time format for several files holds only for those that state none."""
    columns = {r: c for r, c in layout.columns.items() if r in quantity.roles and (c == NO_COLUMN or table.has(c))}
    changes: dict[str, Any] = {
        "columns": columns | spec.columns,
        "where": {name: values for name, values in layout.where.items() if table.has(name)} | spec.where,
        "ignore": [*filter(table.has, layout.ignore), *spec.ignore],
    }
    if layout.unit and _takes(quantity, layout.unit):
        changes["default_unit"] = layout.unit
    if layout.error_unit and _takes(quantity, layout.error_unit):
        changes["error_unit"] = spec.error_unit or layout.error_unit
    if isinstance(layout.time_format, dict):
        own = [time_format for name, time_format in layout.time_format.items() if _is_named(table.path, name)]
        changes["time_format"] = own[0] if own else spec.time_format
    elif alone:
        changes["time_format"] = spec.time_format or layout.time_format
    elif layout.time_format:
        changes["default_time_format"] = layout.time_format
    return spec.model_copy(update=changes)
