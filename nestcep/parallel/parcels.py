"""Pickled tasks that leave out the arrays which the rank still has from its last task.

The models of one star share their data, which are most of each task's bulk.
"""

import hashlib
import pickle
import zlib
from collections.abc import Collection
from typing import Any

import cloudpickle

# In bytes. Smaller arrays always go.
LARGE = 512
# On a rank that runs tasks: the arrays of its last one, by digest.
_held: dict[bytes, bytes] = {}


class Parcel:
    """A function and its arguments. `arrays` holds the bytes of the large arrays, by digest."""

    def __init__(self, task: tuple[Any, ...]) -> None:
        self.digests: list[bytes] = []
        self.arrays: dict[bytes, bytes] = {}
        self.frame = cloudpickle.dumps(task, protocol=5, buffer_callback=self._stays_inside)

    def _stays_inside(self, buffer: pickle.PickleBuffer) -> bool:
        if len(content := buffer.raw().tobytes()) < LARGE:
            return True
        self.digests.append(hashlib.blake2b(content, digest_size=16).digest())
        self.arrays[self.digests[-1]] = content
        return False

    def without(self, held: Collection[bytes]) -> bytes:
        wanted = {digest: content for digest, content in self.arrays.items() if digest not in held}
        return zlib.compress(pickle.dumps((self.frame, self.digests, wanted)), 1)


def run_parcel(packed: bytes) -> bytes | None:
    """The task's pickled result; None if it lacks an array that this rank does not have."""
    frame, digests, sent = pickle.loads(zlib.decompress(packed))
    if not (known := _held | sent).keys() >= set(digests):
        return None
    _held.clear()
    _held.update({digest: known[digest] for digest in digests})
    function, arguments = pickle.loads(frame, buffers=[bytearray(known[digest]) for digest in digests])
    return cloudpickle.dumps(function(*arguments))
