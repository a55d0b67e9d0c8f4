"""The formats that describe themselves, which astropy reads: FITS, VOTable, ECSV, IPAC and VizieR's."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import MAX_CELLS, MAX_LINES, SIZE_ADVICE, Table

# The named origins of a VOTable's TIMESYS element, as Julian dates.
TIME_ORIGINS = {"MJD-origin": "2400000.5", "JD-origin": "0"}


def read_with_astropy(path: Path, content: bytes | str, kind: str, notes: str = "") -> Table:
    """`kind` is astropy's name of the format. `notes` is the text below a VizieR table's list of columns."""
    from astropy.table import Table as AstropyTable  # slow to import, and plain text does not need it

    options = {"use_names_over_ids": True} if kind == "votable" else {}
    source = io.BytesIO(content) if isinstance(content, bytes) else list(filter(str.strip, content.split("\n")))
    try:
        with warnings.catch_warnings(action="ignore"):
            table = AstropyTable.read(source, format=kind, **options)
    except Exception as error:  # astropy's readers share no error type
        raise InputError(f"{path}: cannot be read as {kind}: {error}") from None
    if len(table) > MAX_LINES or len(table) * len(table.colnames) > MAX_CELLS:
        raise InputError(
            f"{path}: {len(table):,} rows of {len(table.colnames)} columns, above the limit of {MAX_LINES:,} rows or "
            f"{MAX_CELLS:,} cells. {SIZE_ADVICE}"
        )
    columns = {name: plain for name in table.colnames if (plain := _plain_column(table[name])) is not None}
    if not len(table) or not columns:
        raise InputError(f"{path}, line 1: the table has no rows of single values.")
    cells = np.empty((len(table), len(columns)), object)
    for index, column in enumerate(columns.values()):
        text = np.char.decode(column, errors="replace") if column.dtype.kind == "S" else np.asarray(column).astype(str)
        cells[:, index] = np.where(np.ma.getmaskarray(column), "", np.char.strip(text))
    return Table(
        path,
        list(columns),
        cells,
        np.arange(1, len(table) + 1),
        "data row",
        units={index: str(c.unit) for index, c in enumerate(columns.values()) if c.unit is not None},
        descriptions={index: _with_note(c.description or "", notes) for index, c in enumerate(columns.values())},
        keywords=_keywords(table.meta) | (_time_origin(content) if kind == "votable" else {}),
        comments=[str(line) for line in table.meta.get("comments") or ()],
    )


def _plain_column(column: Any) -> Any:
    """A column of single values, with a `Time` as Julian dates in its own scale; None for any other column."""
    from astropy.table import Column, MaskedColumn
    from astropy.time import Time, TimeDelta

    if isinstance(column, Time):
        dates = column.unmasked.jd
        return MaskedColumn(dates, mask=column.mask, unit="d", description=f"JD in {column.scale.upper()}")
    if isinstance(column, TimeDelta):
        return Column(column.jd, unit="d")
    if not isinstance(column, Column):
        return None
    if column.shape[1:] == (2,) and column.unit == "d":  # FITS holds a time as its whole days and their fraction
        return Column(np.sum(column.data, axis=1), unit="d")
    return column if column.ndim == 1 else None


def _with_note(description: str, notes: str) -> str:
    """A VizieR column's description, followed by the note that a closing '(1)' refers to."""
    if not (number := re.search(r"\((G?\d+)\)\s*$", description)):
        return description
    note = re.search(rf"^Note \({number[1]}\):(.*(?:\n .*)*)", notes, re.MULTILINE)
    return f"{description} {' '.join(note[1].split())}" if note else description


def _keywords(meta: dict[str, Any]) -> dict[str, str]:
    """A FITS or ECSV header's single values, and an IPAC table's keywords."""
    entries = dict(meta)
    if isinstance(ipac := meta.get("keywords"), dict):
        entries |= {name: entry.get("value") if isinstance(entry, dict) else entry for name, entry in ipac.items()}
    return {str(name).lower(): str(value) for name, value in entries.items() if isinstance(value, str | int | float)}


def _time_origin(votable: Any) -> dict[str, str]:
    """The zero point in a VOTable's TIMESYS element, which astropy's `Table` leaves out, as FITS would state it."""
    origins = {origin.decode() for origin in re.findall(rb"<TIMESYS[^>]*timeorigin=[\"']([\w.-]+)", votable)}
    if len(origins) != 1:
        return {}
    return {"jdref": TIME_ORIGINS.get(origin := origins.pop(), origin)}
