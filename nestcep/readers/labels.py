"""Columns that sort the rows into groups: stars, sources, and those whose meaning only the user knows."""

import math
import re
from shlex import quote

import numpy as np

from nestcep.readers.bad_rows import BAD_IF_FALSE, BAD_IF_TRUE, FALSE, TRUE, flag_rules
from nestcep.readers.columns import INSTRUMENT, SOURCE, STAR, Columns, chosen_columns, column_for, holds_labels
from nestcep.readers.layout import FileSpec
from nestcep.readers.table import BLANKS, Table, is_blank, key, to_number, words

# How stars are named in catalogues. A number of 15 digits or more is Gaia's.
_STAR_NAME = re.compile(
    r"(HD|HIP|HR|GJ|Gl|TOI|TIC|KIC|KOI|EPIC|TYC|BD|CD|K2|Kepler|WASP|2MASS|Gaia ?E?DR\d)[ _+-]*J?\d{2,}.*"
    r"|OGLE-\w+-\w+-\d+|\d{15,}",
    re.IGNORECASE,
)
FLAG_WORDS = {"flag", "flags", "flg", "catflags", "qual", "quality", "grade", "status"} | BAD_IF_TRUE | BAD_IF_FALSE
# Names of numbers that often repeat, and say nothing of a row's star, zero point or worth.
HARMLESS_WORDS = {"exp", "texp", "exptime", "exposure", "snr", "sn", "n", "num", "nobs", "nexp", "npts", "count"}
HARMLESS_WORDS |= {"counts", "night", "date", "year", "month", "day", "cycle", "phase", "airmass", "seeing"}
HARMLESS_WORDS |= {"itime", "tint", "inttime", "integration", "nlines", "norders", "nspec", "cts", "moon", "season"}
# Names of columns that are as harmless, and may hold words.
HARMLESS_LABELS = {"date", "utdate", "night", "weather", "moon", "program", "programme", "programid", "progid"}
REMARK_WORDS = {"comment", "comments", "note", "notes", "remark", "remarks"}
_DOUBTFUL_REMARK = re.compile(r"\b(bad|reject|discard|exclud|outlier|wrong|not use|ignore)", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-/ .](\d\d?|[A-Za-z]{3,})[-/ .]\d|\d\d?[-/ .](\d\d?|[A-Za-z]{3,})[-/ .]\d{4}")
# Whole numbers with more different values than this are counts of something, not codes.
MOST_CODES = 20
SHOWN_LABELS = 3
# With no header, three or more different numbers that are all multiples of at least this are exposure times in s.
EXPOSURE_STEP = 30


def choose_star(table: Table, spec: FileSpec, star: str | None) -> Table:
    """The rows of the named `star` in a table of several. Without that name among them, the user is asked."""
    if "star" in spec.columns:
        columns = [column_for(table, spec, "star", ())]
    else:
        free = table.keys.keys() - chosen_columns(table, spec)
        columns = [column for column in sorted(free) if table.keys[column] in STAR or _names_stars(table, column)]
    for column in columns:
        if column is None or column in table.filters:
            continue
        labels = [cell for cell in table.distinct(column) if not is_blank(cell)]
        if len(stars := set(map(key, labels))) < 2:
            continue
        if star is None or key(star) not in stars:
            name = quote(table.name(column))
            raise table.error(
                f"the table holds {len(stars)} stars in column {table.label(column)} ({_some(labels)}). Choose one, "
                f"as with --where {name}={quote(labels[0])}. If these are all one star, add --ignore {name}."
            )
        table = table.where(table.name(column), [cell for cell in labels if key(cell) == key(star)])
    return table


def _names_stars(table: Table, column: int) -> bool:
    labels = (cell for cell in table.distinct(column) if not is_blank(cell))
    return holds_labels(table, column) and all(map(_STAR_NAME.fullmatch, labels)) and not table.archive


def _names_one_star(table: Table, column: int) -> bool:
    """Whether a column has only spellings of one star's name, such as 'HD 1234' and 'hd1234'."""
    is_of_stars = table.keys[column] in STAR or _names_stars(table, column)
    return is_of_stars and len({key(cell) for cell in table.distinct(column) if not is_blank(cell)}) == 1


def read_sources(table: Table, spec: FileSpec, column: int | None) -> np.ndarray:
    """Each row's source, in its first spelling. A row with none belongs to the file."""
    if column is None:
        return np.full(len(table.cells), spec.source or table.stem)
    spellings: dict[str, str] = {}
    labels = {}
    for cell in table.distinct(column):
        label = table.stem if cell.lower() in BLANKS - {"na"} else " ".join(cell.split())
        labels[cell] = spellings.setdefault(label.lower(), label)
    return np.array([labels[cell] for cell in table.cells[:, column]], str)


def check_unused(table: Table, spec: FileSpec, columns: Columns, sources: np.ndarray) -> list[str]:
    """Ask about any unused column that may hold flags, instruments or stars.

    Returns the names of the other unused columns that divide a source's rows into groups. They are an archive's own,
    or plainly harmless, or come second to the source that is in use.
    """
    settled = {columns.time, columns.value, columns.error, columns.source, *table.filters, *flag_rules(table)}
    has_source = bool(spec.source or "source" in spec.columns)
    passed_over = []
    for column, own in table.keys.items():
        if column in settled or _names_one_star(table, column) or not (labels := _group_labels(table, column)):
            continue
        name, shown = words(table.name(column)), quote(table.name(column))
        found, choose = f"column {table.label(column)} ({_some(labels)})", f"--where {shown}={quote(labels[0])}"
        is_explained = bool(table.archive) or _is_harmless(table, column, columns.value)
        if not is_explained and _may_be_flags(name, labels):
            raise table.error(f"{found} may flag bad rows. Choose rows, as with {choose}, or add --ignore {shown}.")
        if len(set(zip(sources, table.cells[:, column], strict=True))) == len(set(sources)):
            continue  # it divides no source
        if not (is_explained or has_source or name & REMARK_WORDS or own in set(SOURCE) - set(INSTRUMENT)):
            raise table.error(
                f"{found} sorts the rows into groups. If they are instruments, add --column source={shown}. If they "
                f"are stars, bands or flags, choose rows, as with {choose}. Otherwise add --ignore {shown}."
            )
        passed_over.append(table.name(column))
    return passed_over


def _is_harmless(table: Table, column: int, value: int) -> bool:
    """Whether a column holds dates, exposure times, counts or the like. VizieR's n_RV is a note on the value."""
    if not table.names:
        seconds = [to_number(cell) or 1 for cell in table.distinct(column)]
        return len(seconds) > 2 and math.gcd(*map(int, seconds)) >= EXPOSURE_STEP
    if table.keys[column] in HARMLESS_LABELS:
        return True
    name = words(table.name(column))
    is_note = table.name(column) == f"n_{table.name(value)}"
    if is_note or not name & HARMLESS_WORDS or name & {*FLAG_WORDS, *SOURCE, *STAR}:
        return False
    return all(is_blank(cell) or to_number(cell) is not None for cell in table.distinct(column))


def _group_labels(table: Table, column: int) -> list[str]:
    """A column's values, commonest first, if they are two or more words or codes that repeat; otherwise none."""
    if len(distinct := table.distinct(column)) > max(len(table.cells) // 2, 2):
        return []
    if len({"" if is_blank(cell) else cell.lower() for cell in distinct}) < 2:
        return []
    numbers = [number for number in map(to_number, distinct) if number is not None]
    if numbers and re.fullmatch(r"[^=:\s]+", table.unit(column)):  # a unit, and not a key such as (1 = old)
        return []
    is_code = len(numbers) <= MOST_CODES or words(table.name(column)) & {"id", "oid", *FLAG_WORDS}
    if not (is_code and all(number.is_integer() for number in numbers)):
        return []
    if all(_DATE.match(cell) for cell in distinct):
        return []
    labels, counts = np.unique(table.cells[:, column], return_counts=True)
    return list(labels[np.argsort(-counts, kind="stable")])


def _may_be_flags(name: set[str], labels: list[str]) -> bool:
    if name & REMARK_WORDS:
        return any(map(_DOUBTFUL_REMARK.search, labels))
    is_boolean = all(label.lower() in TRUE | FALSE and to_number(label) is None for label in labels)
    return bool(name & FLAG_WORDS) or is_boolean or not any(re.search(r"\w", label) for label in labels)


def _some(labels: list[str]) -> str:
    shown = ", ".join(label or "blank" for label in labels[:SHOWN_LABELS])
    return f"{shown}, …" if len(labels) > SHOWN_LABELS else shown
