"""Which column is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from nestcep.readers.layout import FileSpec
from nestcep.readers.table import Table, is_blank, key, split_unit, to_number

# The keys of the usual names. Of several that a header has, the first here is taken.
TIME = ("time", "bjd", "bjdtdb", "hjd", "jd", "jdb", "rjd", "mjd", "bmjd", "hmjd", "juliandate", "julianday")
TIME_PATTERNS = (r"(time|obs|date)?[bhm]{0,2}[tk]?jd\w*", r"\w*(obs|transit|mid)time|time(obs|mid)\w*")
VAGUE_TIME = ("t", "epoch", "date")
ERROR = ("error", "err", "errors", "uncertainty", "unc", "sigma", "sig", "e")
_ERROR_AFFIXES = ("e", "err", "error", "s", "sig", "sigma", "unc", "uncert", "uncertainty", "std")
# In the name of the column just after the values, one of these marks it as their error.
_ERROR_WORD = re.compile(r"err(?:ors?)?|sig(?:ma)?|unc(?:ert(?:ainty)?)?|std(?:ev)?|rms|σ|±|\+/?-")
INSTRUMENT = (
    *("instrumentandpipeline", "instrument", "instrumentname", "insname", "instname", "inst", "instr", "ins"),
    *("instrume", "instrumentid", "spectrograph", "tel", "telescope", "telescop", "camera", "observatory", "facility"),
)
SOURCE = ("source", *INSTRUMENT, "reference", "ref", "observer", "observercode", "dataset", "set")
STAR = (
    *("name", "star", "object", "target", "starname", "cepheid", "objectname", "objname", "targetname", "desig"),
    *("designation", "sourceid", "starid", "objectid", "objid", "targetid", "asassnid", "ticid", "tic", "kic"),
)
BAND = ("band", "filter", "passband", "filt", "photfilter", "filtercode", "bandpass")
VELOCITY_NAMES = (
    "velocity",
    "radialvelocity",
    "rv",
    "vrad",
    "vel",
    "mnvel",
    "hrv",
    "rvel",
    "rvc",
    "vhel",
    "vhelio",
    "vr",
    "v",
)
# Gaia's bands and ASAS's five apertures follow the plain names.
MAGNITUDE_NAMES = (
    *("magnitude", "mag", "magstd", "value", "m"),
    *("gtransitmag", "bpmag", "rpmag", "mag0", "mag1", "mag2", "mag3", "mag4"),
)
# What --column error=none gives, for a file whose errors are not to be used.
NO_COLUMN = "none"
# A column holds labels, and not measurements, if each of its values comes this many times on average.
ROWS_PER_LABEL = 3


@dataclass(frozen=True)
class Quantity:
    """What a file measures: its name in `columns = {…}`, the keys of its usual column names, and the unit in which
    its values are wanted. With no unit, they stay in the file's."""

    name: str
    aliases: tuple[str, ...]
    unit: str = ""

    @property
    def roles(self) -> tuple[str, ...]:
        """What the user may say that a column is. 'value' stands for any quantity."""
        return tuple(dict.fromkeys(("time", "value", self.name, "error", "source", "band", "star")))


@dataclass(frozen=True)
class Columns:
    """The columns of one series, counted from 0."""

    time: int
    value: int
    error: int | None
    source: int | None


def _error_aliases(names: Sequence[str]) -> list[str]:
    aliases = [alias for name in names for affix in _ERROR_AFFIXES for alias in (affix + name, name + affix)]
    aliases += ["d" + name for name in names]
    return [alias for alias in aliases if alias not in (*names, "ks")]  # Ks is a band, not the error of K


def own_error_aliases(name: str) -> list[str]:
    """The keys under which a column may have its error: for Vmag, those of e_Vmag, e_V and so on; for MAG_2, MER_2."""
    own = key(name)
    aliases = _error_aliases([own, own.replace("mag", "") or own])
    return [*aliases, own.replace("mag", "mer")] if "mag" in own else aliases


def is_usual_name(quantity: Quantity, name: str) -> bool:
    """Whether a word is a usual name of a column, which marks its line as a header."""
    own = key(name)
    usual = TIME, VAGUE_TIME, ERROR, SOURCE, STAR, BAND, quantity.aliases, _error_aliases(quantity.aliases)
    return any(own in names for names in usual) or bool(re.fullmatch(r".*jd.*|e?\w{1,2}mag|mer\d", own))


def chosen_columns(table: Table, spec: FileSpec) -> set[int]:
    """The columns to which the user gave a role."""
    return {table.named(column) for column in spec.columns.values() if column != NO_COLUMN}


def column_for(
    table: Table, spec: FileSpec, role: str, aliases: Sequence[str], position: int | None = None
) -> int | None:
    """The user's choice for a role; or else a usual name; or else, with no header, the usual `position`."""
    if (chosen := spec.columns.get(role)) is not None:
        return None if chosen == NO_COLUMN else table.named(chosen)
    if table.names:
        return table.find(aliases)
    return position if position in table.keys.keys() - chosen_columns(table, spec) else None


def holds_labels(table: Table, column: int) -> bool:
    """Whether a column has few enough different values to sort the rows into groups."""
    return len(table.distinct(column)) <= max(len(table.cells) // ROWS_PER_LABEL, 1)


def _time_column(table: Table, spec: FileSpec) -> int | None:
    """Of the columns with usual names, the first that is filled in. An AAVSO file gives HJD in only some rows."""
    if "time" in spec.columns or not table.names:
        return column_for(table, spec, "time", (), 0)
    keys = [*TIME, *(table.keys[column] for pattern in TIME_PATTERNS for column in table.matching(pattern))]
    columns = [column for alias in keys if (column := table.find([alias])) is not None]
    # A 'time' may be the time of day, beside a column of Julian dates.
    dated = [c for c in columns if not table.test(c, lambda cell: re.match(r"\d\d?:\d\d", cell)).any()] or columns
    return min(dated, key=lambda column: table.test(column, is_blank).sum(), default=table.find(VAGUE_TIME))


def _error_column(table: Table, spec: FileSpec, quantity: Quantity, value: int) -> int | None:
    """The column that is named as the values' error; or else one with a usual name, the next before any other; or else
    the next, if its name speaks of errors. But the error of another column is not theirs."""
    if not table.names or "error" in spec.columns:
        return column_for(table, spec, "error", (), 2)
    table, name, following = table.hide([value]), table.names[value], value + 1
    if (found := table.find(alias for alias in own_error_aliases(name) if alias not in quantity.aliases)) is not None:
        return found
    if table.keys.get(following) in ERROR:
        return following
    # Magnitudes cannot have a flux's error, even in a table that leaves the flux out.
    others = {key(other) for other in table.names if other != name} | ({"flux"} if "mag" in key(name) else set())
    absent = [alias for alias in quantity.aliases if alias not in others]
    found = table.find(alias for alias in (*_error_aliases(absent), *ERROR) if alias not in quantity.aliases)
    if found is not None and not _follows_another_measurement(table, found, value):
        return found
    if following not in table.keys:
        return None
    subject, is_error = _ERROR_WORD.subn("", split_unit(table.names[following])[0].lower())
    return following if is_error and key(subject) not in others - {""} else None


def _follows_another_measurement(table: Table, column: int, value: int) -> bool:
    """Whether a column such as 'err' belongs to the one before it. Bands may share one that comes after them all."""
    if column == 0 or table.keys[column] not in ERROR:
        return False
    before = key(table.names[column - 1])
    is_band = re.fullmatch(r"[ubvrijhk]|.*mag", before)
    return bool(re.fullmatch(r".*flux|fwhm|bis(span)?", before) or (is_band and column < value))


def _source_column(table: Table, spec: FileSpec, used: set[int | None]) -> int | None:
    """With no header, a fourth and last column of a few labels is the source. With one, a column of instruments comes
    before any that is the same in every row."""
    labelled = table.cells.shape[1] == 4 and 3 not in used and holds_labels(table, 3)
    if labelled and not table.names:
        labelled = all(number is None or number.is_integer() for number in map(to_number, table.distinct(3)))
    found = column_for(table, spec, "source", SOURCE, 3 if labelled else None)
    if found is None or "source" in spec.columns or len(table.distinct(found)) > 1:
        return found
    return next((own for own in table.matching("|".join(INSTRUMENT)) if len(table.distinct(own)) > 1), found)


def find_columns(table: Table, spec: FileSpec, quantity: Quantity) -> Columns:
    time = _time_column(table, spec)
    value = column_for(table, spec, "value" if "value" in spec.columns else quantity.name, quantity.aliases, 1)
    if time is None or value is None:
        role = "time" if time is None else quantity.name
        among = f" among {', '.join(map(repr, table.names))}" if table.names else ""
        raise table.error(f"no {role} column{among}. Say which it is, by name or number: --column {role}=NAME.")
    error = _error_column(table, spec, quantity, value)
    return Columns(time, value, error, None if spec.source else _source_column(table, spec, {time, value, error}))
