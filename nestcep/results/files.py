"""Writing files so that a reader, or a crash, never meets half of one."""

import os
import re
import secrets
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from nestcep.errors import StorageError

_TEMPORARY = re.compile(r"\.(?P<name>.+)\.[0-9a-f]{8}\.tmp")


def write_atomically(path: Path, content: bytes) -> None:
    """Write a temporary file beside `path`, and then rename it."""
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            while True:
                with temporary.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
                with suppress(FileNotFoundError):  # another job took it for a killed one's, so write it again
                    temporary.replace(path)
                    return
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror}. Free some space or choose another folder, and run again."
        ) from None


def remove_temporaries(folder: Path, names: Container[str] | None = None) -> None:
    """Remove what a killed job left of the files that it was writing in a folder, or only of those with these names."""
    for path in folder.glob(".*.tmp"):
        if (match := _TEMPORARY.fullmatch(path.name)) and (names is None or match["name"] in names):
            with suppress(OSError):  # it may be gone already, or belong to another user
                path.unlink()


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    """Write files by their paths within a folder, and clear away any unfinished attempt at them."""
    for name, content in files.items():
        write_atomically(path := folder / name, content)
        remove_temporaries(path.parent, [path.name])


def slug(name: str) -> str:
    """A name as a folder's name that cannot lead anywhere else."""
    return re.sub(r"[^\w+]+", "-", name.lower()).strip("-")[:80] or "unnamed"
