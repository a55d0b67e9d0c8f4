"""Spreading each batch of one function's points over all workers."""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from nestcep.parallel.send_once import Pickled, call_pickled


class Spread:
    """A function of arrays (n, …) that returns an array or a tuple of them, called in parts on the `workers`.

    The function, with its data, goes to a worker only when that worker asks, so once.
    """

    def __init__(self, executor: Executor, workers: int, function: Callable[..., Any]) -> None:
        self.executor, self.workers = executor, workers
        pickled = Pickled(function, reusable=True)
        self.messages = pickled.without(pickled.pieces), pickled.without(())

    def __call__(self, *arrays: np.ndarray) -> Any:
        count = min(self.workers, len(arrays[0]))
        parts = dict(enumerate(zip(*(np.array_split(array, count) for array in arrays), strict=True)))
        results: dict[int, Any] = {}
        for message in self.messages:
            futures = {i: self.executor.submit(call_pickled, message, *p) for i, p in parts.items() if i not in results}
            results |= {i: result for i, future in futures.items() if (result := future.result()) is not None}
        return join([pickle.loads(results[index]) for index in parts])


def join(results: list[Any]) -> Any:
    """One function's results for consecutive parts of a batch, as its result for the whole."""
    if isinstance(results[0], tuple | list):
        return tuple(np.concatenate(column) for column in zip(*results, strict=True))
    return np.concatenate(results)
