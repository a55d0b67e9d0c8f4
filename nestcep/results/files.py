"""Writing files so that a reader, or a crash, never meets half of one."""

import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

from nestcep.errors import StorageError


def write_atomically(path: Path, content: bytes) -> None:
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror}. Free some space or choose another folder, and run again."
        ) from None


def write_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def slug(name: str) -> str:
    """A name as a folder's name that cannot lead anywhere else."""
    return re.sub(r"[^\w+]+", "-", name.lower()).strip("-")[:80] or "unnamed"
