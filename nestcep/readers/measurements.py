"""From tables to series: which column is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nestcep.errors import unknown
from nestcep.readers.clocks import ZERO_POINTS, Clock, align, read_clock
from nestcep.readers.config import FileSpec
from nestcep.readers.duplicates import shared_rows
from nestcep.readers.formats import read_table
from nestcep.readers.series import Series
from nestcep.readers.table import BLANKS, Table, key

TIME = ("time", "bjd", "bjdtdb", "hjd", "jd", "jdb", "rjd", "mjd", "bmjd", "hmjd", "juliandate")
VAGUE_TIME = ("t", "epoch", "date")
ERROR = ("error", "err", "errors", "uncertainty", "unc", "sigma", "sig", "e")
SOURCE = ("source", "instrument", "inst", "ins", "tel", "telescope", "reference", "ref", "observer", "dataset", "set")
STAR = ("name", "star", "object", "target", "starname", "cepheid")
BAND = ("band", "filter", "passband", "filt")
VELOCITY_NAMES = ("velocity", "radialvelocity", "rv", "vrad", "vel", "mnvel", "hrv", "rvel", "vhel", "vr", "v")
MAGNITUDE_NAMES = ("magnitude", "mag", "magstd", "value", "m")
_ERROR_AFFIXES = ("e", "err", "error", "s", "sig", "sigma", "d", "unc", "uncertainty")
# A file's unstated zero point is taken as found if it makes this many rows coincide with another file's.
FEWEST_SHARED_ROWS = 5


@dataclass(frozen=True)
class Quantity:
    """What a file measures: its name in `columns = {…}`, the keys of its usual column names, and for a quantity
    with units, each unit's size."""

    name: str
    aliases: tuple[str, ...]
    units: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Reading:
    """A series from one file, before its times are aligned with the other files'."""

    series: Series
    clock: Clock
    table: Table
    unit_stated: bool


def _error_aliases(names: Sequence[str]) -> list[str]:
    aliases = (alias for name in names for affix in _ERROR_AFFIXES for alias in (affix + name, name + affix))
    return [alias for alias in aliases if alias not in names]  # Ks is a band, not the error of K


def _time_keys(table: Table) -> list[str]:
    julian = [name for name in map(key, table.names) if re.fullmatch(r"(time)?[bhm]{0,2}jd\w*", name)]
    return [*TIME, *julian, *VAGUE_TIME]


def open_table(spec: FileSpec, folder: Path, quantity: Quantity, star: str | None = None) -> Table:
    """The rows of a file that `spec` asks for, or those of the `star` in a table of several."""
    familiar = {*TIME, *VAGUE_TIME, *ERROR, *SOURCE, *BAND, *quantity.aliases, *_error_aliases(quantity.aliases)}
    familiar |= {key(name) for name in spec.columns.values() if isinstance(name, str)}
    table = read_table(folder / Path(spec.path).expanduser(), lambda name: key(name) in familiar or "jd" in key(name))
    roles = ("time", quantity.name, "error", "source", "band")
    for role in spec.columns:
        if role not in roles:
            raise table.error(f"in columns = {{…}}, {unknown('key', role, roles)}")
    table = table.where(spec.where)
    column = table.find(STAR)
    if spec.where or column is None or len(stars := {key(cell) for cell in table.cells[:, column]} - {""}) < 2:
        return table
    if star is None or key(star) not in stars:
        example = f'where = {{ {table.names[column]} = "{table.cells[0, column]}" }}'
        raise table.error(f"the table holds {len(stars)} stars. Choose one with a row filter, such as {example}.")
    return table.where({table.names[column]: star})


def column_for(
    table: Table, spec: FileSpec, role: str, aliases: Sequence[str], position: int | None = None
) -> int | None:
    """The user's choice for a role; or else a usual name; or else, with no header, the usual `position`."""
    if role in spec.columns:
        return table.named(spec.columns[role])
    if table.names:
        return table.find(aliases)
    free = position is not None and position < table.cells.shape[1] and position + 1 not in spec.columns.values()
    return position if free else None


def read_series(table: Table, spec: FileSpec, quantity: Quantity, *, wide: bool = False) -> Reading:
    """One quantity's rows. In a `wide` table it shares its rows with others, and is blank in some."""
    time_column = column_for(table, spec, "time", _time_keys(table), 0)
    column = column_for(table, spec, quantity.name, quantity.aliases, 1)
    if time_column is None or column is None:
        role = "time" if time_column is None else quantity.name
        raise table.error(
            f"no {role} column among {', '.join(map(repr, table.names))}. Call it {role!r}, or name it in the "
            f'settings file: columns = {{ {role} = "…" }}.'
        )
    if wide:
        table = table.take(np.isfinite(table.numbers(column, allow_blank=True)))
    time, value = table.numbers(time_column), table.numbers(column)
    own = [key(table.names[column])] if table.names else []
    error_column = column_for(table, spec, "error", [*_error_aliases([*own, *quantity.aliases]), *ERROR], 2)
    error = np.full(len(time), np.nan) if error_column is None else table.numbers(error_column, allow_blank=True)
    if (error < 0).any():
        row = int(np.argmax(error < 0))
        raise table.error(f"the error {error[row]:g} is negative. Make it positive, or blank if unknown.", row)
    unit = spec.unit or table.unit(column) or table.keywords.get("value_units", "")
    error_unit = unit if spec.unit or error_column is None else table.unit(error_column) or unit
    value, error = value * _unit_size(table, quantity, unit), error * _unit_size(table, quantity, error_unit)
    origin = f"{table.path}, {table.place_kind} {table.places.max(initial=table.header_line)}"
    series = Series(time, value, error, _sources(table, spec), origin)
    clock = read_clock(table, time_column, time, spec.time_format) if len(time) else Clock(0.0, "full", origin)
    return Reading(series, clock, table, bool(unit))


def _unit_size(table: Table, quantity: Quantity, unit: str) -> float:
    sizes = {key(name): size for name, size in quantity.units}
    if not unit or not sizes:
        return 1.0
    if (spelling := key(unit).removesuffix("1").replace("sec", "s")) not in sizes:
        raise table.error(unknown(f"{quantity.name} unit", unit, dict(quantity.units)))
    return sizes[spelling]


def _sources(table: Table, spec: FileSpec) -> list[str] | str:
    """The source column, or else the file's name. With no header, a fourth and last column of few labels is one."""
    labelled = table.cells.shape[1] == 4 and len(set(table.cells[:, 3])) <= max(len(table.cells) // 3, 1)
    column = column_for(table, spec, "source", SOURCE, 3 if labelled else None)
    if spec.source or column is None:
        return spec.source or table.path.stem
    spelling: dict[str, str] = {}
    cells, blanks = table.cells[:, column], BLANKS - {"na"}
    labels = (table.path.stem if cell.lower() in blanks else " ".join(cell.split()) for cell in cells)
    return [spelling.setdefault(label.lower(), label) for label in labels]


def _recognised(reading: Reading, readings: Sequence[Reading]) -> Clock:
    """A file's clock, with its zero point found, if need be, from the same measurements in another file."""
    dated = [r.series.time + r.clock.zero for r in readings if r.clock.zero is not None and len(r.series)]
    for zero in ZERO_POINTS.values() if reading.clock.zero is None else ():
        if any(shared_rows(reading.series.time + zero, times).sum() >= FEWEST_SHARED_ROWS for times in dated):
            return replace(reading.clock, zero=zero)
    return reading.clock


def _kept_apart(reading: Reading, readings: Sequence[Reading]) -> np.ndarray:
    """A file's source labels. A bare number or file name that another file also uses gets this file's name or path."""
    path, labels = reading.table.path, reading.series.source.astype(object)
    for other in (r for r in readings if r.table.path != path):
        place = f"{path.parent.name}/{path.stem}" if other.table.path.stem == path.stem else path.stem
        for label in set(other.series.source) & set(reading.series.source):
            if label.isdigit() or label == path.stem:
                labels[reading.series.source == label] = f"{place} {label}" if label.isdigit() else place + path.suffix
    return labels


def combine(readings: Sequence[Reading]) -> tuple[list[Series], list[str]]:
    """The series on a common zero point of time, and a note on each zero point that had to be assumed."""
    zeros = align([_recognised(reading, readings) for reading in readings])
    series = [
        replace(r.series, time=r.series.time + zero, source=_kept_apart(r, readings))
        for r, zero in zip(readings, zeros, strict=True)
    ]
    assumed = dict.fromkeys(r.table.path.name for r in readings if r.clock.assumed)
    notes = [f"The times of {name} were taken as JD − 2450000. Set time_format if they are not." for name in assumed]
    return series, [] if all(reading.clock.assumed for reading in readings) else notes
