"""A user's table as text cells, with the place that each row came from."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nestcep.errors import InputError, unknown

BLANKS = frozenset({"", "-", "--", "---", "...", "…", "na", "n/a", "nan", "null", "none", "\\nodata", "#n/a", "indef"})
UNNAMED_ADVICE = "Correct it, or give the columns' numbers, as in --column time=2 --column value=3."
# A table may hold many stars, so it may be larger than one series. A cell takes about 100 bytes of memory.
MAX_LINES, MAX_CELLS = 500_000, 5_000_000
SIZE_ADVICE = "Cut out the star, and the columns, that you need."
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_UNIT = re.compile(r"\s*[(\[]([^)\]]*)[)\]]\s*$|[_ /]([kc]?m(?:_|/|p)?s|mmag|pp[mt])$", re.IGNORECASE)


def key(name: str) -> str:
    """A name without its case, punctuation and unit, for matching."""
    return re.sub(r"[\W_]", "", split_unit(name)[0].lower())


def split_unit(name: str) -> tuple[str, str]:
    """'RV (km/s)' → ('RV', 'km/s'), and 'rv_kms' → ('rv', 'kms')."""
    match = _UNIT.search(name)
    return (name[: match.start()], match[1] or match[2] or "") if match and match.start() else (name, "")


def words(name: str) -> set[str]:
    """'isBad_G' → {'is', 'bad', 'g'}."""
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", split_unit(name)[0])}


def to_number(cell: str) -> float | None:
    """The finite number in a cell, in any usual spelling; a lone comma is a decimal comma."""
    if not _PLAIN.fullmatch(cell):
        cell = re.sub(r"\s", " ", cell.lower().replace("−", "-").replace("–", "-").replace("d", "e").lstrip("'"))
        grouped = _GROUPED.fullmatch(cell)
        if grouped and (len(re.findall("[,.]", cell)) > 1 or grouped[1] not in ",."):
            cell = cell.replace(grouped[1], "")
        if not _PLAIN.fullmatch(cell := cell.replace(",", ".")):
            return None
    return number if abs(number := float(cell)) < np.inf else None


def file_stem(path: Path) -> str:
    """A file's name without its ending, or its two endings if it is compressed."""
    return Path(path.name.removesuffix(".gz")).stem


def is_blank(cell: str) -> bool:
    return cell.lower() in BLANKS


def _equals(cell: str, wanted: str) -> bool:
    """Whether a cell holds the same number as `wanted`, or the same text apart from case and punctuation."""
    if cell.isdecimal() and wanted.isdecimal():  # a Gaia identifier has more digits than a float
        return cell.lstrip("0") == wanted.lstrip("0")
    if (number := to_number(wanted)) is not None:
        return to_number(cell) == number
    return (key(cell) or cell) == (key(wanted) or wanted)


@dataclass(frozen=True)
class Table:
    """A file's rows, and what the file says about them. Columns are counted from 0.

    Attributes
    ----------
    names
        The header, which is empty if the file has none.
    cells
        Stripped text, (rows, columns).
    places
        The number of each row as the user would find it, counting in `place_kind` (lines or data rows).
    keywords, comments
        The file's `key = value` entries, with keys in lower case, and its other lines of text.
    archive
        The archive whose layout this is, if any. Its columns are all documented, so none is asked about.
    flags
        For each of the archive's flag columns, a function that says whether a cell rejects its row.
    usual_unit, usual_zero, usual_band
        The archive's unit of the values, zero point of the times and band, which its files need not state.
    hidden
        Columns that are passed over unless the user names them: those to ignore, and those of other bands.
    filters
        The values that the user chose rows by, for each column.
    unselected, dropped
        How many rows were of other stars, bands or filtered values; and for each reason, the places of the bad rows.
    """

    path: Path
    names: list[str]
    cells: np.ndarray
    places: np.ndarray
    place_kind: str = "line"
    header_line: int = 1
    units: dict[int, str] = field(default_factory=dict)
    descriptions: dict[int, str] = field(default_factory=dict)
    keywords: dict[str, str] = field(default_factory=dict)
    comments: Sequence[str] = ()
    archive: str = ""
    flags: dict[int, Callable[[str], bool]] = field(default_factory=dict)
    usual_unit: str = ""
    usual_zero: float | None = None
    usual_band: str = ""
    hidden: frozenset[int] = frozenset()
    filters: dict[int, list[str]] = field(default_factory=dict)
    unselected: int = 0
    dropped: dict[str, list[int]] = field(default_factory=dict)

    @property
    def stem(self) -> str:
        return file_stem(self.path)

    @property
    def keys(self) -> dict[int, str]:
        """The `key` of each column that is not hidden. It is empty for a column with no name."""
        columns = (column for column in range(self.cells.shape[1]) if column not in self.hidden)
        return {column: key(self.names[column]) if self.names else "" for column in columns}

    def error(self, message: str, row: int | None = None) -> InputError:
        """An error at a row, or else at the header."""
        place = f"line {self.header_line}" if row is None else f"{self.place_kind} {self.places[row]}"
        return InputError(f"{self.path}, {place}: {message}")

    def name(self, column: int) -> str:
        """What the user calls a column: its name, or else its number from 1."""
        return (self.names and self.names[column]) or str(column + 1)

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def unit(self, column: int) -> str:
        return self.units.get(column) or (split_unit(self.names[column])[1] if self.names else "")

    def find(self, aliases: Iterable[str]) -> int | None:
        """The column of the first of the `aliases` that the header has."""
        keys = self.keys
        for alias in aliases:
            columns = [column for column, own in keys.items() if own == alias]
            if len(columns) > 1:
                twins = " and ".join(map(self.label, columns))
                raise self.error(f"the columns {twins} have the same name. Rename one, or choose with --column.")
            if columns:
                return columns[0]
        return None

    def matching(self, pattern: str) -> list[int]:
        """The columns whose whole key matches a regular expression."""
        return [column for column, own in self.keys.items() if re.fullmatch(pattern, own)]

    def has(self, column: str | int) -> bool:
        """Whether there is a column of this name, or of this number from 1."""
        if str(column).isdecimal():
            return 1 <= int(column) <= self.cells.shape[1]
        return key(str(column)) in map(key, self.names)

    def named(self, column: str | int) -> int:
        """The column that the user gave by name, or by number from 1."""
        if column in self.names:
            return self.names.index(str(column))
        if str(column).isdecimal():
            if not self.has(column):
                raise self.error(f"there is no column {column}; they are numbered 1 to {self.cells.shape[1]}.")
            return int(column) - 1
        if (found := replace(self, hidden=frozenset()).find([key(str(column))])) is None:
            raise self.error(unknown("column", column, self.names) if self.names else "no header: give column numbers.")
        return found

    def distinct(self, column: int) -> list[str]:
        """A column's different cells, in the order in which they first appear."""
        return list(dict.fromkeys(self.cells[:, column]))

    def test(self, column: int, condition: Callable[[str], object]) -> np.ndarray:
        """Which rows' cells in a column meet a condition."""
        meets = {cell: bool(condition(cell)) for cell in self.distinct(column)}
        return np.array([meets[cell] for cell in self.cells[:, column]], bool)

    def hide(self, columns: Iterable[int]) -> "Table":
        return replace(self, hidden=self.hidden.union(columns))

    def adding(self, name: str, cells: Sequence[str] | np.ndarray) -> "Table":
        """This table with one more column."""
        names = self.names and [*self.names, name]
        return replace(self, names=names, cells=np.column_stack([self.cells, np.array(cells, object)]))

    def select(self, rows: np.ndarray) -> "Table":
        """The rows that a mask chooses."""
        unselected = self.unselected + int(np.sum(~rows))
        return replace(self, cells=self.cells[rows], places=self.places[rows], unselected=unselected)

    def drop(self, rows: np.ndarray, reason: str) -> "Table":
        """This table without the bad rows that a mask marks, whose places are kept under the `reason`."""
        if not rows.any():
            return self
        dropped = self.dropped | {reason: self.dropped.get(reason, []) + self.places[rows].tolist()}
        return replace(self, cells=self.cells[~rows], places=self.places[~rows], dropped=dropped)

    def where(self, name: str, wanted: Sequence[str]) -> "Table":
        """The rows that have one of the `wanted` values in the named column."""
        column, chosen = self.named(name), set()
        present = self.distinct(column)
        for value in wanted:
            is_letter = len(value) == 1 and value in present  # its case counts, since the bands g and G differ
            if not (matches := [value] if is_letter else [cell for cell in present if _equals(cell, value)]):
                raise self.error(f"no row matches: {unknown(name, value, sorted(present)[:30])}")
            chosen.update(matches)
        table = self.select(self.test(column, chosen.__contains__))
        return replace(table, filters=self.filters | {column: list(wanted)})

    def numbers(self, column: int, *, allow_blank: bool = False) -> np.ndarray:
        """A column as floats, with NaN for blanks."""
        cells, values = self.cells[:, column], np.full(len(self.cells), np.nan)
        has_points = any("." in cell for cell in cells)
        for row, cell in enumerate(cells):
            if is_blank(cell):
                if allow_blank:
                    continue
                raise self.error(f"column {self.label(column)} is blank. Fill it in or delete the row.", row)
            if (number := to_number(cell)) is None:
                advice = "Correct it or delete the row." if self.names else UNNAMED_ADVICE
                raise self.error(f"{cell!r} in column {self.label(column)} is not a number. {advice}", row)
            if has_points and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
                raise self.error(f"the comma in {cell!r} could mark decimals or thousands. Write it with a point.", row)
            values[row] = number
        return values
