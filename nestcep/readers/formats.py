"""Opening a table. astropy reads the formats that describe themselves."""

import csv
import re
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.table import Table
from nestcep.readers.text_table import parse_text

MAX_BYTES = 50_000_000


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Cut out the rows you need.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def decode(path: Path, content: bytes) -> str:
    if b"\0" in content:
        raise InputError(f"{path}, line 1: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').")
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))


def read_table(path: Path, known: Callable[[str], bool]) -> Table:
    """Any supported table. `known` says whether a column name is one that the caller looks for."""
    content = read_bytes(path)
    if content.startswith(b"SIMPLE  ="):
        return _with_astropy(path, path, format="fits")
    if b"<VOTABLE" in content[:2000]:
        return _with_astropy(path, path, format="votable", use_names_over_ids=True)
    text, readme = decode(path, content), path.with_name("ReadMe")
    if text.startswith("# %ECSV"):
        return _with_astropy(path, text, format="ascii.ecsv")
    if re.search(r"^\|.*\|\s*\n\|\s*(double|real|float|int|long|char|[dfirlc])\s*\|", text, re.MULTILINE):
        return _with_astropy(path, text, format="ascii.ipac")
    if "Byte-by-byte Description" in text:
        return _with_astropy(path, text, format="ascii.cds")
    entry = rf"Byte-by-byte Description of file:.*\b{re.escape(path.name)}"
    if readme.is_file() and re.search(entry, decode(readme, read_bytes(readme))):
        return _with_astropy(path, str(path), format="ascii.cds", readme=str(readme))
    try:
        return parse_text(path, text, known)
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error}). Is this the right file?") from None


def _with_astropy(path: Path, source: Path | str, **options: object) -> Table:
    from astropy.table import Table as AstropyTable  # slow to import, and plain text does not need it

    try:
        with warnings.catch_warnings(action="ignore"):
            table = AstropyTable.read(source, **options)
    except Exception as error:  # astropy's readers share no error type
        raise InputError(f"{path}: cannot be read as {options['format']}: {error}") from None
    columns = [column for column in table.itercols() if column.ndim == 1]
    if not len(table):
        raise InputError(f"{path}, line 1: the table has no rows.")
    texts = [np.where(np.ma.getmaskarray(c), "", np.char.strip(np.asarray(c).astype(str))) for c in columns]
    return Table(
        path,
        [column.name for column in columns],
        np.column_stack(texts).astype(object),
        np.arange(1, len(table) + 1),
        "data row",
        units={index: str(column.unit) for index, column in enumerate(columns) if column.unit is not None},
        keywords={name.lower(): str(entry["value"]) for name, entry in table.meta.get("keywords", {}).items()},
    )
