"""Tables in plain text, as people and spreadsheets save them: any usual separator, titles, comments, blank rows."""

import csv
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import MAX_CELLS, SIZE_ADVICE, Table, to_number

SEPARATORS = "\t;|,"
# The separator is chosen from at most SAMPLED_LINES evenly spaced lines, and the width from the FIRST_ROWS rows.
SAMPLED_LINES, FIRST_ROWS = 50, 200
# In characters. The widest tables that archives give, of some 200 columns, have lines of 3,000.
LONGEST_LINE = 20_000
# A spreadsheet's #N/A or #VALUE! is a bad cell, not a comment.
_COMMENT = re.compile(r'"?#(?!N/A\b|[A-Z/0]+[!?])')
_KEYWORD = re.compile(r"#\s*(\w+)\s*[=:]\s*(.+)")
_NUMBERED_COLUMN = re.compile(r"#\s*(?:col(?:umn)?\.?\s*)?(\d+)[\s:.)=-]+([^\W\d]\S*(?: [(\[][^)\]]*[)\]])?)", re.I)
_BEFORE_NAMES = re.compile(r"^[#%!\\/ ]*(?:(?:columns?|fields|format)\s*[:=]\s*)?", re.IGNORECASE)
# In a header whose names are separated by spaces, these spaces lie within a name: before a unit in brackets, round
# the sign in 'HJD - 2450000', and in ASAS-SN's 'UT Date'.
_WITHIN_NAME = re.compile(r" (?=[(\[][^()\[\]]*[)\]])|(?<=JD) (?=[-−] ?2[.\d])|(?<=JD [-−]) |(?<=\bUT) (?=Date)")

Line = tuple[int, str]  # its number from 1, and its text
Known = Callable[[str], bool]


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _split_header(line: str, separator: str) -> list[str]:
    """The names in a line that may be a header. One in a comment may be separated otherwise than the rows."""
    names = _BEFORE_NAMES.sub("", line)
    if line.startswith("#") and (separator == " " or separator not in names):
        separator = next((other for other in ";|," if other in re.sub(r"[(\[].*?[)\]]", "", names)), " ")
    if separator == " ":
        names = _WITHIN_NAME.sub("", " ".join(names.split()))
        names = re.sub(r"[(\[].*?[)\]]", lambda unit: unit[0].replace(" ", ""), names)
    return _split(names, separator)


def _count_numbers(cells: list[str]) -> int:
    return sum(to_number(cell) is not None for cell in cells)


def _is_data(cells: list[str]) -> bool:
    """Whether a row has two numbers, or a number and a date with its time of day."""
    return _count_numbers(cells) + any(re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", cell) for cell in cells) >= 2


def _find_separator(lines: list[str]) -> str:
    """The separator that gives most numbers; or spaces, if that one gives few or leaves several numbers in a cell."""
    separator = max(SEPARATORS, key=lambda s: sum(_count_numbers(_split(line, s)) for line in lines))
    numeric = [cells for line in lines if _is_data(cells := _split(line, separator))]
    merged = sum(
        any(to_number(c) is None and _count_numbers(c.split()) == len(c.split()) > 1 for c in cells)
        for cells in numeric
    )
    spaced = sum(_is_data(_split(line, " ")) for line in lines)
    return separator if 2 * merged < len(numeric) and 2 * len(numeric) >= spaced else " "


def _find_header(above: list[Line], separator: str, width: int, known: Known) -> tuple[int, list[str]] | None:
    """The line number and the names of the header, from the lines above the first numbers.

    It is the line with most `known` names, or else the last that has a name for each column. A comment may be prose,
    so more is asked of it: a name for each column, of which two are known, or one if it is the last line; or known
    names alone, for the first columns.
    """
    candidates = []
    for number, line in above[-FIRST_ROWS:]:
        names = _split_header(line, separator)
        familiar, fits = sum(map(known, names)), len(names) == width and not _count_numbers(names)
        if not line.startswith("#"):
            plausible = familiar >= 2 or (fits and bool(re.search(r"[^\W\d]", line)))
        elif fits:
            plausible = familiar >= (1 if number == above[-1][0] else 2) and not _KEYWORD.match(f"#{' '.join(names)}")
        else:
            plausible = 2 <= familiar == len(names) < width
            names += [""] * (width - len(names))
        if plausible:
            candidates.append((familiar, number, names))
    if candidates:
        return max(candidates)[1:]
    # Some programs write a comment for each column, such as "# Column 2: mag".
    listed = {int(match[1]): match[2] for _, line in above if (match := _NUMBERED_COLUMN.match(line))}
    if list(listed) == list(range(1, width + 1)) and sum(map(known, listed.values())) >= 2:
        return above[-1][0], list(listed.values())
    return None


def _read_rows(path: Path, lines: list[Line], names: list[str], separator: str, width: int) -> Table:
    """The table in the lines below the header. The header may come again, with its columns in another order."""
    if len(lines) * width > MAX_CELLS:
        raise InputError(f"{path}: {len(lines) * width:,} cells, above the limit of {MAX_CELLS:,}. {SIZE_ADVICE}")
    grid, order = np.full((len(lines), width), "", object), None
    places: list[int] = []
    last_name = next((name for name in reversed(names) if name.isidentifier()), "")
    for number, line in lines:
        if names and last_name in line and sorted(again := _split_header(line, separator)) == sorted(names):
            order = None if again == names else [again.index(name) for name in names]
        elif not _COMMENT.match(line):
            cells = _split(line, separator)
            if any(cells[width:]) and not cells[width].startswith("#"):
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells where the table has {width} columns. Remove the "
                    "extra cells, or put quotes round a value that contains the separator."
                )
            cells = (cells + [""] * width)[:width]
            grid[len(places)] = cells if order is None else [cells[column] for column in order]
            places.append(number)
    return Table(path, names, grid[: len(places)], np.array(places))


def _take_units(table: Table, start: int) -> Table:
    """The table without its rows of words above line `start`. They give the units, or an rdb file's types."""
    units: dict[int, str] = {}
    first = 0
    while table.places[first] < start and not _count_numbers(list(table.cells[first])):
        cells = (cell.strip("[]()") for cell in table.cells[first])
        units |= {column: cell for column, cell in enumerate(cells) if not re.fullmatch(r"\d*[NS]?|[-=]+", cell)}
        first += 1
    return replace(table, cells=table.cells[first:], places=table.places[first:], units=units)


def _add_block_labels(table: Table, lines: list[Line], known: Known) -> Table:
    """Add a column for each `known` keyword that heads blocks of rows, such as ASAS's '#dataset= 2'."""
    blocks: dict[str, dict[int, str]] = {}
    for number, line in lines:
        if line.startswith("#") and (match := _KEYWORD.match(line)) and known(match[1]):
            blocks.setdefault(match[1].lower(), {})[number] = match[2].partition(";")[0].strip()
    for name, labels in blocks.items():
        block = np.searchsorted(list(labels), table.places)
        if np.ptp(block) and not table.has(name):
            if not table.names:
                raise table.error(f"the rows are in blocks, each with its own {name}. Name the columns in a header.")
            table = table.adding(name, np.array(["", *labels.values()], object)[block])
    return table


def parse_text(path: Path, text: str, known: Known) -> Table:
    """`known` says whether a column name is one that the caller looks for."""
    lines = [(number, line.strip(" ")) for number, line in enumerate(text.split("\n"), 1) if re.search(r"\w", line)]
    if overlong := next((number for number, line in lines if len(line) > LONGEST_LINE), None):
        raise InputError(f"{path}, line {overlong}: over {LONGEST_LINE:,} characters. Give each row a line of its own.")
    body = [entry for entry in lines if not _COMMENT.match(entry[1])]
    separator = _find_separator([line for _, line in body[:: len(body) // SAMPLED_LINES + 1]])
    first_rows = [(number, _split(line, separator)) for number, line in body[:FIRST_ROWS]]
    numeric = [(number, cells) for number, cells in first_rows if _is_data(cells)]
    if not numeric:
        last = lines[-1][0] if lines else 1
        raise InputError(f"{path}, line {last}: found no rows of numbers. Is this the right file?")
    width = int(np.median([len(cells) for _, cells in numeric]))
    # A title may hold numbers too, but it is mostly words.
    start = next((n for n, cells in numeric if len(cells) == width or 2 * _count_numbers(cells) > len(cells)), 0)
    above = [entry for entry in lines if entry[0] < start]
    if header := _find_header(above, separator, width, known):
        header_line, names = header
    else:
        # A faulty first row still begins with its time, and must not pass for a title.
        header_line, names = next(n for n, cells in first_rows if n >= start or _count_numbers(cells[:1])), []
    below = [entry for entry in lines if entry[0] >= header_line + bool(names)]
    table = replace(
        _take_units(_read_rows(path, below, names, separator, len(names) or width), start),
        header_line=header_line,
        keywords={match[1].lower(): match[2].strip() for _, line in above if (match := _KEYWORD.match(line))},
        comments=[line for number, line in above if number != header_line],
    )
    return _add_block_labels(table, lines, known)
