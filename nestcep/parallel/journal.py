"""A record of likelihood values, from which a seeded run is replayed exactly up to where it was stopped."""

import hashlib
import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.parallel.spread import join
from nestcep.results.files import write_atomically
from nestcep.results.hdf5 import decode, encode

KIND = "nestcep journal"
SAVE_SECONDS = 5.0
# One call in so many is made again on resuming, up to a limit, to see that the likelihood has not changed.
WITNESS_SPACING, MAX_WITNESSES = 25, 500


def digest(*parts: np.ndarray | str) -> str:
    content = (part.encode() if isinstance(part, str) else np.ascontiguousarray(part).tobytes() for part in parts)
    return hashlib.blake2b(b"\0".join(content), digest_size=16).hexdigest()


def set_aside(path: Path, error: InputError) -> None:
    print(f"{error} Its part of the work is done again.", file=sys.stderr)
    path.unlink(missing_ok=True)


def _spaced(parts: list[np.ndarray], most: int) -> np.ndarray:
    """At `most` so many of the rows of some arrays, evenly spaced."""
    rows = np.vstack(parts) if parts else np.empty((0, 0))
    return rows[:: len(rows) // most + 1]


def _is_valid(values: Any) -> bool:
    """A ln L of NaN ends a run, and must not be replayed once the user has mended the likelihood."""
    return bool(np.all(np.less(values[-1] if isinstance(values, tuple | list) else values, np.inf)))


class Journal:
    """Values by the digest of the batch that they belong to, in files `stem`.*.h5 that are only ever added to.

    A batch of a function that takes points one by one can be saved part-way, however slow that function is.
    Each file also holds some of its points with their ln L. Up to so many are `tried` by `still_holds`, on the function
    as it is now.
    """

    def __init__(
        self, stem: Path, ndim: int, still_holds: Callable[[np.ndarray, np.ndarray], bool], tried: int
    ) -> None:
        self.stem, self.ndim = stem, ndim
        self.known: dict[tuple[str, int], Any] = {}
        self.unsaved: list[dict[str, Any]] = []
        # Rows of a point and its ln L, from the batches that are not yet saved.
        self.witnesses: list[np.ndarray] = []
        self.saved_at, self.step = time.monotonic(), 64
        pages = []
        paths = sorted(stem.parent.glob(f"{stem.name}.*.h5"))
        for path in paths:
            try:
                pages.append(decode(KIND, path))
            except InputError as error:
                set_aside(path, error)
        rows = _spaced([page["witnesses"] for page in pages if len(page["witnesses"])], tried)
        if len(rows) and not still_holds(rows[:, :-1], rows[:, -1]):
            for path in paths:
                path.unlink(missing_ok=True)
        else:
            self.known = {(e["batch"], e["first"]): e["values"] for page in pages for e in page["entries"]}

    def recording(self, function: Callable[..., Any], *, divisible: bool) -> Callable[..., Any]:
        """`function`, answered from the record where it can be."""

        def recorded(*arrays: np.ndarray) -> Any:
            batch, first, parts = digest(*arrays), 0, []
            while first < len(arrays[0]):
                values = self.known.get((batch, first))
                if values is None:
                    rows = slice(first, first + self.step if divisible else None)
                    values = self._evaluate(function, [array[rows] for array in arrays])
                    if _is_valid(values):
                        self.unsaved.append({"batch": batch, "first": first, "values": values})
                        self._add_witnesses(arrays[0][rows], values)
                parts.append(values)
                first += len(values[0] if isinstance(values, tuple | list) else values)
                if time.monotonic() > self.saved_at + SAVE_SECONDS:
                    self.save()
            return join(parts)

        return recorded

    def _evaluate(self, function: Callable[..., Any], arrays: list[np.ndarray]) -> Any:
        start = time.monotonic()
        values = function(*arrays)
        if len(arrays[0]) == self.step and time.monotonic() - start < SAVE_SECONDS / 2:
            self.step *= 2
        return values

    def _add_witnesses(self, points: np.ndarray, values: Any) -> None:
        if isinstance(values, np.ndarray) and values.size == len(points) and points.shape[1] == self.ndim:
            self.witnesses.append(np.column_stack([points, values.ravel()])[::WITNESS_SPACING].copy())

    def save(self) -> None:
        if self.unsaved:
            page = encode(KIND, {"entries": self.unsaved, "witnesses": _spaced(self.witnesses, MAX_WITNESSES)})
            write_atomically(self.stem.with_name(f"{self.stem.name}.{secrets.token_hex(6)}.h5"), page)
        self.unsaved, self.witnesses, self.saved_at = [], [], time.monotonic()
