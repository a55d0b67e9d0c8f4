"""Splitting the lines of a text table into cells, and finding which of them name the columns and give their units."""

import csv
import re
from collections.abc import Callable

from nestcep.readers.table import to_number

Line = tuple[int, str]  # its number from 1, and its text
Known = Callable[[str], bool]  # says whether a column name is one that the caller looks for

KEYWORD = re.compile(r"#\s*(\w+)\s*[=:]\s*(.+)")
# So many lines above the first numbers may be the header.
HEADER_LINES = 200
# A comment with one of these words is a sentence.
PROSE = frozenset({"and", "are", "data", "for", "from", "in", "is", "of", "the"})
_NUMBERED_COLUMN = re.compile(r"#\s*(?:col(?:umn)?\.?\s*)?(\d+)[\s:.)=-]+([^\W\d]\S*(?: [(\[][^)\]]*[)\]])?)", re.I)
_BEFORE_NAMES = re.compile(r"^[#%!\\/ ]*(?:(?:columns?|fields|format)\s*[:=]\s*)?", re.IGNORECASE)
# In a header whose names are separated by spaces, these spaces lie within a name: before a unit in brackets, round
# the sign in 'HJD - 2450000', and in ASAS-SN's 'UT Date'.
_WITHIN_NAME = re.compile(
    r"(?<![)\]]) (?=[(\[][^()\[\]]*[)\]])|(?<=JD) (?=[-−] ?2[.\d])|(?<=JD [-−]) |(?<=\bUT) (?=Date)"
)
_UNIT = re.compile(r"[(\[]?(d|days?|m?mag|[kc]?m[/.]?s.{0,4}|-*|[A-Z]*-2[34]\d{5}(\.\d*)?)[)\]]?")


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def split_header(line: str, separator: str, width: int) -> list[str]:
    """The names in a line that may head `width` columns. In a comment they may be separated otherwise than the rows."""
    names = _BEFORE_NAMES.sub("", line)
    if line.startswith("#") and (separator == " " or separator not in names):
        separator = next((other for other in ";|," if other in re.sub(r"[(\[].*?[)\]]", "", names)), " ")
    if separator == " " and len(spaced := re.split(r"\s{2,}|\t", names.strip())) == width:
        return spaced  # names of several words, set further apart
    if separator == " ":
        names = _WITHIN_NAME.sub("", " ".join(names.split()))
        names = re.sub(r"[(\[].*?[)\]]", lambda unit: unit[0].replace(" ", ""), names)
    return split(names, separator)


def count_numbers(cells: list[str]) -> int:
    return sum(to_number(cell) is not None for cell in cells)


def are_units(cells: list[str]) -> bool:
    """Whether every cell is a usual unit, as in 'd mag mmag' or '(-2450000) (km/s) (m/s)'."""
    return all(map(_UNIT.fullmatch, cells))


def find_header(above: list[Line], separator: str, width: int, known: Known) -> tuple[int, list[str]] | None:
    """The line number and the names of the header, from the lines above the first numbers.

    It is the line with most `known` names, or else the last that has a name for each column. More is asked of a
    comment, which may be prose.
    """
    candidates = []
    for number, line in above[-HEADER_LINES:]:
        names = split_header(line, separator, width)
        familiar, fits = sum(map(known, names)), len(names) == width and not count_numbers(names)
        if not line.startswith("#"):
            plausible = familiar >= 2 or (fits and bool(re.search(r"[^\W\d]", line)))
        elif fits:
            is_prose = PROSE.intersection(names) or KEYWORD.match(f"#{' '.join(names)}")
            plausible = not is_prose and (familiar >= 2 or (number == above[-1][0] and known(names[0])))
        else:  # it may name only the first columns
            plausible = 2 <= familiar == len(names) < width
            names += [""] * (width - len(names))
        if plausible and not are_units(names):
            candidates.append((familiar, number, names))
    if candidates:
        return max(candidates)[1:]
    # Some programs write a comment for each column, such as "# Column 2: mag".
    listed = {int(match[1]): match[2] for _, line in above if (match := _NUMBERED_COLUMN.match(line))}
    if list(listed) == list(range(1, width + 1)) and sum(map(known, listed.values())) >= 2:
        return above[-1][0], list(listed.values())
    return None
