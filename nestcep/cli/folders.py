"""Giving each input a folder of results that no other input of the same name will overwrite."""

import json
import os
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path

from nestcep.readers import Record
from nestcep.results.files import slug

# The file in a folder of results that says which input they are of.
MARKER = "input.json"


def claim_folder(parent: Path, name: str, origin: str, records: Sequence[Record], taken: Collection[Path]) -> Path:
    """The first of `parent`/name, name-2, name-3, … that is free, or that an earlier run gave to this input.

    Those `taken` in this run are never free. An input is its `origin` and its row filters. The origin's path is stored
    relative to `parent`, so that a project can be moved and still resume.
    """
    filters = {column: values for record in records for column, values in record["where"].items()}
    identity = json.dumps({"input": os.path.relpath(os.path.realpath(origin), parent.resolve()), "where": filters})
    folders = (parent / (slug(name) if copy == 1 else f"{slug(name)}-{copy}") for copy in count(1))
    # A catalogue keeps its own figures in the parent.
    return next(own for own in folders if own.name != "figures" and own not in taken and _claim(own, identity))


def _claim(folder: Path, identity: str) -> bool:
    """Mark a folder as this input's, unless it is another's. Two jobs at once cannot both create the marker."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / MARKER).exists():
            with (folder / MARKER).open("x") as marker:
                marker.write(identity)
        return (folder / MARKER).read_text() == identity
    except OSError:
        # Another job was first. Or else nothing can be written here, which the run will report in its turn.
        return not os.path.exists(folder / MARKER)
