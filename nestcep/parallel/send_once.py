"""Pickling a function so that a worker gets its data only once.

The models of one star share their data, and so do all the batches of one likelihood. Those data are most of what
would be sent.
"""

import hashlib
import pickle
import zlib
from collections.abc import Callable, Collection
from typing import Any

import cloudpickle

# In bytes. A smaller array is not worth a piece of its own.
SMALLEST_PIECE = 512
# A worker keeps its last task, and a model's three likelihoods.
MAX_HELD = 4
# On a worker, by slot, the latest last: the pieces of a function, and the function itself.
_held: dict[bytes, tuple[dict[bytes, bytes], Callable[..., Any]]] = {}
_LAST_TASK = b""


class Pickled:
    """A function in `pieces`, by their digests: one for each large array, and last one for the rest.

    A worker keeps a `reusable` function loaded. Of any other, it keeps only the last one's pieces.
    """

    def __init__(self, function: Callable[..., Any], *, reusable: bool = False) -> None:
        self.digests: list[bytes] = []
        self.pieces: dict[bytes, bytes] = {}
        self._add(cloudpickle.dumps(function, protocol=5, buffer_callback=self._stays_inside))
        self.slot = b"".join(self.digests) if reusable else _LAST_TASK

    def _add(self, content: bytes) -> None:
        self.digests.append(hashlib.blake2b(content, digest_size=16).digest())
        self.pieces[self.digests[-1]] = content

    def _stays_inside(self, buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < SMALLEST_PIECE):
            self._add(buffer.raw().tobytes())
        return small

    def without(self, held: Collection[bytes]) -> bytes:
        """What to send to a worker that is thought to hold the pieces with these digests."""
        wanted = {digest: content for digest, content in self.pieces.items() if digest not in held}
        return zlib.compress(pickle.dumps((self.slot, self.digests, wanted)), 1)


def call_pickled(packed: bytes, *arguments: Any) -> bytes | None:
    """On a worker, the function's pickled result; or None if a piece is missing, and all must be sent."""
    slot, digests, known = pickle.loads(zlib.decompress(packed))
    if slot == _LAST_TASK or slot not in _held:
        for pieces, _ in _held.values():
            known |= pieces
        if not known.keys() >= set(digests):
            return None
        function = pickle.loads(known[digests[-1]], buffers=[bytearray(known[digest]) for digest in digests[:-1]])
        _held[slot] = {digest: known[digest] for digest in digests}, function
    _, function = _held[slot] = _held.pop(slot)
    for oldest in list(_held)[:-MAX_HELD]:
        del _held[oldest]
    return cloudpickle.dumps(function(*arguments))
