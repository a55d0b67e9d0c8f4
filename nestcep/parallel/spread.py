"""Spreading each batch of one function's points over all workers."""

import pickle
import uuid
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import cloudpickle
import numpy as np

# The functions that this worker has been sent, the latest last.
_held: dict[str, Callable[..., Any]] = {}
MAX_HELD = 4


def _evaluate(key: str, payload: bytes | None, arrays: tuple[np.ndarray, ...]) -> Any:
    """None if the function has yet to be sent here."""
    if key not in _held:
        if payload is None:
            return None
        _held[key] = pickle.loads(payload)
        for old in list(_held)[:-MAX_HELD]:
            del _held[old]
    return _held[key](*arrays)


class Spread:
    """A function of arrays (n, …) that returns an array or a tuple of them, called in parts on the `workers`.

    The function, with its data, goes to a worker only when that worker asks, so once.
    """

    def __init__(self, executor: Executor, workers: int, function: Callable[..., Any]) -> None:
        self.executor, self.workers = executor, workers
        self.key, self.payload = uuid.uuid4().hex, cloudpickle.dumps(function)

    def __call__(self, *arrays: np.ndarray) -> Any:
        count = min(self.workers, len(arrays[0]))
        parts = dict(enumerate(zip(*(np.array_split(array, count) for array in arrays), strict=True)))
        results: dict[int, Any] = {}
        for payload in None, self.payload:
            futures = {
                i: self.executor.submit(_evaluate, self.key, payload, p) for i, p in parts.items() if i not in results
            }
            results |= {i: result for i, future in futures.items() if (result := future.result()) is not None}
        return join([results[index] for index in parts])


def join(results: list[Any]) -> Any:
    """One function's results for consecutive parts of a batch, as its result for the whole."""
    if isinstance(results[0], tuple | list):
        return tuple(np.concatenate(column) for column in zip(*results, strict=True))
    return np.concatenate(results)
