"""Dividing a table of photometry by band."""

import re
from dataclasses import dataclass, replace

from nestcep.readers.archives import GAIA_BANDS
from nestcep.readers.columns import BAND, Quantity, column_for, own_error_aliases
from nestcep.readers.layout import FileSpec
from nestcep.readers.table import Table, key, split_unit

_FILTER = r"(?:[UBVRIJHK]|[RI][cC]|K_?[sS]|[BR]P|G)"
# A column that is named after its band: V, Kmag, mag_I, gmag, V-R, (V-R)c. Of the small letters, only v and k may
# stand alone, since the others name many things. Sloan's bands may too, if they have columns of errors.
_BAND_COLUMN = re.compile(
    rf"(?!RV)(?:mag[_ ]?)?(\(?{_FILTER}(?:[-−_]?{_FILTER})?\)?_?[cjCJ]?|v|k_?s|k|v[-−_]?r)(?:[_ ]?mag)?"
    r"|(?i:([ubvrijhkgzy]|ks)[_ ]?mag|mag[_ ]?([ubvrijhkgzy]|ks))"
)
# These usual names of velocities are also bands, so they do not show that a table has one column of values.
_ALSO_BANDS = ("v", "vr", "vmag", "gtransitmag", "bpmag", "rpmag")


@dataclass(frozen=True)
class Band:
    """One band's rows and columns, and the settings with which `read_series` reads them. The label may be empty."""

    label: str
    table: Table
    spec: FileSpec


def split_bands(table: Table, spec: FileSpec, quantity: Quantity) -> list[Band]:
    """The bands of a table that has a band column, or columns for each band, or else the whole table as one band."""
    if (column := column_for(table, spec, "band", BAND)) is not None:
        labels = table.cells[:, column]
        if "" in labels:
            raise table.error("the band is blank. Fill it in or delete the row.", list(labels).index(""))
        return [Band(label, table.select(labels == label), spec) for label in table.distinct(column)]
    chosen = spec.columns.get("value", spec.columns.get(quantity.name))
    columns = _band_columns(table)
    if chosen is not None:
        labels_of = {column: label for label, column in columns.items()}
        if (label := labels_of.get(table.named(chosen))) is None or spec.band:
            return [Band(spec.band or table.usual_band, table, spec)]
        return [Band(label, _without_other_bands(table, columns, label), spec)]
    if not columns or table.find(alias for alias in quantity.aliases if alias not in _ALSO_BANDS) is not None:
        return [Band(spec.band or table.usual_band, table, spec)]
    specs = {label: {"columns": spec.columns | {"value": column + 1}} for label, column in columns.items()}
    return [Band(b, _without_other_bands(table, columns, b), spec.model_copy(update=specs[b])) for b in columns]


def _band_columns(table: Table) -> dict[str, int]:
    """The column of each band's magnitudes, in a table that has one for each."""
    if table.archive == "Gaia":
        found = {label: table.find([name]) for label, name in (("G", "gtransitmag"), ("BP", "bpmag"), ("RP", "rpmag"))}
        return {label: column for label, column in found.items() if column is not None}
    columns: dict[str, int] = {}
    for column in table.keys if table.names else ():
        name = split_unit(table.names[column])[0]
        match = _BAND_COLUMN.fullmatch(name)
        if match or (name in tuple("ugrizy") and table.matching("|".join(own_error_aliases(name)))):
            label = next(filter(None, match.groups())) if match else name
            if columns.setdefault(label, column) != column:
                twins = f"{table.label(columns[label])} and {table.label(column)}"
                raise table.error(f"the columns {twins} are of the same band. Choose one with --column value=NAME.")
    return columns


def _without_other_bands(table: Table, columns: dict[str, int], label: str) -> Table:
    """Hide the other bands' magnitudes, and their errors, times and flags: Gaia's, or VizieR's f_Jmag and the like."""
    for other, column in columns.items():
        if other != label:
            own = GAIA_BANDS[other] if table.archive == "Gaia" else rf"(f|l|q|n|o|u|flag)?{key(table.names[column])}"
            errors = table.matching("|".join(own_error_aliases(table.names[column])))
            table = table.hide({column, *table.matching(own), *errors} - {columns[label]})
    return replace(table, usual_unit=table.usual_unit or "mag") if len(columns) > 1 else table
