"""Opening a file: its size, its compression and its format."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from nestcep.errors import InputError
from nestcep.readers.astropy_tables import read_with_astropy
from nestcep.readers.table import MAX_CELLS, MAX_LINES, SIZE_ADVICE, Table
from nestcep.readers.text_table import parse_text

MAX_BYTES = 50_000_000
_IPAC_HEADER = re.compile(r"^\|.*\|\s*\n\|\s*(double|real|float|int|long|char|[dfirlc])\s*\|", re.MULTILINE)
# One table's part of a VizieR ReadMe: the files that it describes, then its columns between three rules.
_README_SECTION = re.compile(
    r"^Byte-by-byte Description of file: *(?P<files>.*)\n(?:(?:.*\n)*?[-=]{6,}\s*\n){3}", re.MULTILINE | re.IGNORECASE
)


def _read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be unpacked ({error}). Download it again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. {SIZE_ADVICE}")
    return content


def _decode(content: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()


def read_text(path: Path) -> str:
    return _decode(_read_bytes(path))


def _check_size(path: Path, content: bytes) -> None:
    """Refuse text that is too large before any of it is parsed, which takes far more time and memory than counting."""
    if (lines := max(content.count(b"\n"), content.count(b"\r"))) > MAX_LINES:
        raise InputError(f"{path}: {lines:,} lines, above the limit of {MAX_LINES:,}. {SIZE_ADVICE}")
    separates = np.isin(np.arange(256), list(b" \t\r\n,;|"))[np.frombuffer(content, np.uint8)]
    if (cells := np.count_nonzero(separates[:-1] > separates[1:])) > MAX_CELLS:
        raise InputError(f"{path}: {cells:,} cells, above the limit of {MAX_CELLS:,}. {SIZE_ADVICE}")


def _described_in_readme(path: Path) -> tuple[str, str] | None:
    """The section on this file's columns in a ReadMe beside it, and the text up to the next section."""
    for readme in (path.with_name(name) for name in ("ReadMe", "ReadMe.txt", "README")):
        text = read_text(readme) if readme.is_file() else ""
        for section in _README_SECTION.finditer(text):
            if any(fnmatch(path.name.removesuffix(".gz"), name) for name in re.split("[, ]+", section["files"])):
                return section[0], text[section.end() :].partition("Byte-by-byte")[0]
    return None


def read_table(path: Path, known: Callable[[str], bool]) -> Table:
    """Any supported table. `known` says whether a column name is one that the caller looks for."""
    content = _read_bytes(path)
    if content.startswith(b"SIMPLE  ="):
        return read_with_astropy(path, content, "fits")
    if b"<VOTABLE" in content[:2000]:
        return read_with_astropy(path, content, "votable")
    _check_size(path, content)
    text = _decode(content)
    if text.startswith("# %ECSV"):
        return read_with_astropy(path, text, "ascii.ecsv")
    if _IPAC_HEADER.search(text):
        return read_with_astropy(path, text, "ascii.ipac")
    if section := _README_SECTION.search(text):
        return read_with_astropy(path, text, "ascii.cds", notes=text[section.end() :])
    if described := _described_in_readme(path):
        return read_with_astropy(path, described[0] + text, "ascii.cds", notes=described[1])
    try:
        return parse_text(path, text, known)
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error}). Is this the right file?") from None
