"""A user's table as text cells, with the place that each row came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nestcep.errors import InputError, unknown

BLANKS = frozenset({"", "-", "--", "---", "...", "…", "na", "n/a", "nan", "null", "none", "\\nodata", "#n/a", "indef"})
UNNAMED_ADVICE = "Correct it, or number the columns in the settings file: columns = { time = 1, error = 3, … }."
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?\d{1,3}(?:([,. '’])\d{3})(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_UNIT = re.compile(r"\s*[(\[]([^)\]]*)[)\]]\s*$")


def key(name: str) -> str:
    """A name without its case, punctuation and unit, for matching."""
    return re.sub(r"[\W_]", "", split_unit(name)[0].lower())


def split_unit(name: str) -> tuple[str, str]:
    """'RV (km/s)' → ('RV', 'km/s')."""
    match = _UNIT.search(name)
    return (name[: match.start()], match[1]) if match and match.start() else (name, "")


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


@dataclass(frozen=True)
class Table:
    """`cells` (rows, columns) of stripped text. `names` is empty if the file has no header.

    `places` numbers each row as the user would find it, counting in `place_kind` (lines or rows).
    """

    path: Path
    names: list[str]
    cells: np.ndarray
    places: np.ndarray
    place_kind: str = "line"
    header_line: int = 1
    units: dict[int, str] = field(default_factory=dict)
    keywords: dict[str, str] = field(default_factory=dict)

    def error(self, message: str, row: int | None = None) -> InputError:
        """An error at a row, or else at the header."""
        place = f"line {self.header_line}" if row is None else f"{self.place_kind} {self.places[row]}"
        return InputError(f"{self.path}, {place}: {message}")

    def label(self, column: int) -> str:
        return repr(self.names[column]) if self.names else str(column + 1)

    def unit(self, column: int) -> str:
        return self.units.get(column) or (split_unit(self.names[column])[1] if self.names else "")

    def find(self, aliases: Iterable[str]) -> int | None:
        """The column of the first of the `aliases` that the header has."""
        keys = [key(name) for name in self.names]
        for alias in aliases:
            if keys.count(alias) > 1:
                twins = " and ".join(repr(name) for name in self.names if key(name) == alias)
                raise self.error(f"the columns {twins} have the same name. Rename one, or choose with columns = {{…}}.")
            if alias in keys:
                return keys.index(alias)
        return None

    def named(self, column: str | int) -> int:
        """The column that the user gave by name, or by number from 1."""
        if isinstance(column, int):
            if not 1 <= column <= self.cells.shape[1]:
                raise self.error(f"there is no column {column}; they are numbered 1 to {self.cells.shape[1]}.")
            return column - 1
        found = self.names.index(column) if column in self.names else self.find([key(column)])
        if found is None:
            raise self.error(unknown("column", column, self.names) if self.names else "no header: give column numbers.")
        return found

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, cells=self.cells[rows], places=self.places[rows])

    def where(self, wanted: Mapping[str, str | int | float]) -> "Table":
        """The rows that have the `wanted` value in each named column."""
        table = self
        for name, value in wanted.items():
            cells = table.cells[:, table.named(int(name) if name.isdigit() else name)]
            if isinstance(value, str):
                rows = np.array([key(cell) == key(value) for cell in cells])
            else:
                rows = np.array([to_number(cell) == value for cell in cells])
            if not rows.any():
                raise table.error(f"no row matches: {unknown(name, value, sorted(set(cells))[:30])}")
            table = table.take(rows)
        return table

    def numbers(self, column: int, *, allow_blank: bool = False) -> np.ndarray:
        """A column as floats, with NaN for blanks."""
        cells, values = self.cells[:, column], np.full(len(self.cells), np.nan)
        has_points = any("." in cell for cell in cells)
        for row, cell in enumerate(cells):
            if cell.lower() in BLANKS:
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
