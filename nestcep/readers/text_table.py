"""Tables in plain text, as people and spreadsheets save them: any usual separator, titles, comments, blank rows."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import Table, to_number

SEPARATORS = "\t;|,"
# The separator is chosen from at most SAMPLED_LINES evenly spaced lines, and the width from the FIRST_ROWS rows.
SAMPLED_LINES, FIRST_ROWS = 50, 200
# A spreadsheet's #N/A or #VALUE! is a bad cell, not a comment.
_COMMENT = re.compile(r'"?#(?!N/A\b|[A-Z/0]+[!?])')
_KEYWORD = re.compile(r"#\s*(\w+)\s*[=:]\s*(.+)")


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        # A unit in brackets belongs to the name before it.
        line = re.sub(r" (?=[(\[][^ ]*[)\]])", "", " ".join(line.split()))
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _count_numbers(cells: list[str]) -> int:
    return sum(to_number(cell) is not None for cell in cells)


def _find_separator(lines: list[str]) -> str:
    """The separator that gives most numbers; or spaces, if that one gives few or leaves several numbers in a cell."""
    separator = max(SEPARATORS, key=lambda s: sum(_count_numbers(_split(line, s)) for line in lines))
    rows = [_split(line, separator) for line in lines]
    numeric = [cells for cells in rows if _count_numbers(cells) >= 2]
    merged = sum(
        any(to_number(c) is None and _count_numbers(c.split()) == len(c.split()) > 1 for c in cells)
        for cells in numeric
    )
    spaced = sum(_count_numbers(_split(line, " ")) >= 2 for line in lines)
    return separator if 2 * merged < len(numeric) and 2 * len(numeric) >= spaced else " "


def _find_header(above: list[tuple[int, str]], separator: str, width: int, known: Callable[[str], bool]) -> int | None:
    """Which of the lines above the first numbers names the columns: the one with most `known` names, or else
    the last that has a cell for each column."""
    scores = []
    for index, (_, line) in enumerate(above):
        cells = _split(line.lstrip("# "), separator)
        familiar, fits = sum(map(known, cells)), len(cells) == width and not _count_numbers(cells)
        is_comment, is_rule = line.startswith("#"), not re.search(r"[^\W\d]", line)
        if not is_rule and ((familiar >= 2 and (fits or not is_comment)) or (fits and not is_comment)):
            scores.append((familiar, index))
    return max(scores)[1] if scores else None


def parse_text(path: Path, text: str, known: Callable[[str], bool]) -> Table:
    """`known` says whether a column name is one that the caller looks for."""
    lines = [(number, line.strip(" \r")) for number, line in enumerate(text.split("\n"), 1) if re.search(r"\w", line)]
    body = [(number, line) for number, line in lines if not _COMMENT.match(line)]
    sample = body[:: len(body) // SAMPLED_LINES + 1]
    separator = _find_separator([line for _, line in sample])
    rows = [(number, _split(line, separator)) for number, line in body]
    numeric = [(number, cells) for number, cells in rows[:FIRST_ROWS] if _count_numbers(cells) >= 2]
    if not numeric:
        last = lines[-1][0] if lines else 1
        raise InputError(f"{path}, line {last}: found no rows of numbers. Is this the right file?")
    width = int(np.median([len(cells) for _, cells in numeric]))
    # A title may hold numbers too, but it is mostly words.
    start = next((n for n, cells in numeric if len(cells) == width or 2 * _count_numbers(cells) > len(cells)), 0)
    above = [(number, line) for number, line in lines if number < start]
    header = _find_header(above, separator, width, known)
    if header is None:
        # A faulty first row still begins with its time, and must not pass for a title.
        header_line, names = next(n for n, cells in rows if n >= start or _count_numbers(cells[:1])), []
        rows = [(number, cells) for number, cells in rows if number >= header_line]
    else:
        header_line, names = above[header][0], _split(above[header][1].lstrip("# "), separator)
        rows = [(number, cells) for number, cells in rows if number > header_line and cells != names]
    units: dict[int, str] = {}
    while rows[0][0] < start and not _count_numbers(rows[0][1]):  # the units, or an rdb file's types
        units |= {column: cell.strip("[]()") for column, cell in enumerate(rows.pop(0)[1]) if "/" in cell}
    width = len(names) or width
    for number, cells in rows:
        if any(cells[width:]) and not cells[width].startswith("#"):
            raise InputError(
                f"{path}, line {number}: {len(cells)} cells where the table has {width} columns. Remove the extra "
                "cells, or put quotes round a value that contains the separator."
            )
    grid = np.array([(cells + [""] * width)[:width] for _, cells in rows], dtype=object)
    keywords = {match[1].lower(): match[2].strip() for _, line in above if (match := _KEYWORD.match(line))}
    return Table(path, names, grid, np.array([number for number, _ in rows]), "line", header_line, units, keywords)
