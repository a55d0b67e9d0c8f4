"""Tables in plain text, as people and spreadsheets save them: any usual separator, titles, comments, blank rows."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import MAX_CELLS, SIZE_ADVICE, Table, to_number
from nestcep.readers.text_lines import KEYWORD, Known, Line, are_units, count_numbers, find_header, split, split_header

SEPARATORS = "\t;|,"
# The separator is chosen from at most SAMPLED_LINES evenly spaced lines, and the width from the FIRST_ROWS rows.
SAMPLED_LINES, FIRST_ROWS = 50, 200
# In characters. The widest tables that archives give, of some 200 columns, have lines of 3,000.
LONGEST_LINE = 20_000
# A spreadsheet's #N/A or #VALUE! is a bad cell, not a comment.
_COMMENT = re.compile(r'"?#(?!N/A\b|[A-Z/0]+[!?])')
# A comment that is only a name in capitals, as of an instrument or a star.
_HEADING = re.compile(r"#+ *([A-Z][A-Z\d_+-]{2,}(?: \d+)?|[A-Z]{2} \d+):?")


def _is_data(cells: list[str]) -> bool:
    """Whether a row has two numbers, or a number and a date with its time of day."""
    return count_numbers(cells) + any(re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", cell) for cell in cells) >= 2


def _find_separator(lines: list[str]) -> str:
    """The separator that gives most numbers; or spaces, if that one gives few or leaves several numbers in a cell."""
    separator = max(SEPARATORS, key=lambda s: sum(count_numbers(split(line, s)) for line in lines))
    numeric = [cells for line in lines if _is_data(cells := split(line, separator))]
    merged = sum(
        any(to_number(c) is None and count_numbers(c.split()) == len(c.split()) > 1 for c in cells) for cells in numeric
    )
    spaced = sum(_is_data(split(line, " ")) for line in lines)
    return separator if 2 * merged < len(numeric) and 2 * len(numeric) >= spaced else " "


def _read_rows(path: Path, lines: list[Line], names: list[str], separator: str, width: int) -> Table:
    """The table in the lines below the header. The header may come again, with its columns in another order."""
    if len(lines) * width > MAX_CELLS:
        raise InputError(f"{path}: {len(lines) * width:,} cells, above the limit of {MAX_CELLS:,}. {SIZE_ADVICE}")
    grid, order = np.full((len(lines), width), "", object), None
    places: list[int] = []
    last_name = next((name for name in reversed(names) if name.isidentifier()), "")
    for number, line in lines:
        if names and last_name in line and sorted(again := split_header(line, separator, width)) == sorted(names):
            order = None if again == names else [again.index(name) for name in names]
        elif not _COMMENT.match(line):
            cells = split(line, separator)
            if any(cells[width:]) and not cells[width].startswith("#"):
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells where the table has {width} columns. Remove the "
                    "extra cells, or put quotes round a value that contains the separator."
                )
            cells = (cells + [""] * width)[:width]
            grid[len(places)] = cells if order is None else [cells[column] for column in order]
            places.append(number)
    return Table(path, names, grid[: len(places)], np.array(places))


def _uncommented_units(entry: Line, separator: str, width: int) -> Line:
    """A comment that has a unit for each column, as a row; any other line as it is."""
    number, line = entry
    cells = split_header(line, separator, width)
    return (
        (number, separator.join(cells)) if line.startswith("#") and len(cells) == width and are_units(cells) else entry
    )


def _take_units(table: Table, start: int) -> Table:
    """The table without its rows of words above line `start`. They give the units, or an rdb file's types."""
    units: dict[int, str] = {}
    first = 0
    while table.places[first] < start and (are_units(row := list(table.cells[first])) or not count_numbers(row)):
        cells = (cell.strip("[]()") for cell in row)
        units |= {column: cell for column, cell in enumerate(cells) if not re.fullmatch(r"\d*[NS]?|[-=]+", cell)}
        first += 1
    return replace(table, cells=table.cells[first:], places=table.places[first:], units=units)


def _add_block_labels(table: Table, lines: list[Line], known: Known) -> Table:
    """Add a column for each `known` keyword that heads blocks of rows, such as ASAS's '#dataset= 2'; and one for
    headings such as '# HARPS'."""
    blocks: dict[str, dict[int, str]] = {}
    for number, line in lines:
        if line.startswith("#") and (match := KEYWORD.match(line)) and known(match[1]):
            blocks.setdefault(match[1].lower(), {})[number] = match[2].partition(";")[0].strip()
        elif match := _HEADING.fullmatch(line):
            blocks.setdefault("heading", {})[number] = match[1]
    for name, labels in blocks.items():
        block = np.searchsorted(list(labels), table.places)
        if np.ptp(block) and not table.has(name):
            if not table.names and name != "heading":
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
    first_rows = [(number, split(line, separator)) for number, line in body[:FIRST_ROWS]]
    numeric = [(number, cells) for number, cells in first_rows if _is_data(cells)]
    if not numeric:
        last = lines[-1][0] if lines else 1
        raise InputError(f"{path}, line {last}: found no rows of numbers. Is this the right file, saved as UTF-8?")
    width = int(np.median([len(cells) for _, cells in numeric]))
    # A title may hold numbers too, but it is mostly words.
    start = next((n for n, cells in numeric if len(cells) == width or 2 * count_numbers(cells) > len(cells)), 0)
    above = [entry for entry in lines if entry[0] < start]
    if header := find_header(above, separator, width, known):
        header_line, names = header
    else:
        # A faulty first row still begins with its time, and must not pass for a title.
        header_line, names = next(n for n, cells in first_rows if n >= start or count_numbers(cells[:1])), []
    below = [entry for entry in lines if entry[0] >= header_line + bool(names)]
    width = len(names) or width
    below[0] = _uncommented_units(below[0], separator, width)
    table = replace(
        _take_units(_read_rows(path, below, names, separator, width), start),
        header_line=header_line,
        keywords={match[1].lower(): match[2].strip() for _, line in above if (match := KEYWORD.match(line))},
        comments=[line for number, line in above if number != header_line],
    )
    return _add_block_labels(table, lines, known)
