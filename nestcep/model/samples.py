"""Posterior samples."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nestcep.errors import unknown
from nestcep.model.model import Model


class Samples(Mapping[str, np.ndarray]):
    """Equally weighted samples: `samples["slope"]` is one column, and `np.asarray(samples)` is (n, columns).

    `z` holds the sampler's own coordinates, which spare the estimators an inverse of the prior. It is not stored.
    """

    def __init__(self, names: Sequence[str], array: np.ndarray, z: np.ndarray | None = None) -> None:
        self.names, self.array, self.z = tuple(names), array, z

    @classmethod
    def of(cls, model: Model, z: np.ndarray, collapsed: np.ndarray) -> "Samples":
        """A model's parameters at points z, then the `collapsed` ones (n, k), then its derived quantities."""
        parameters = np.hstack([model.prior.from_normal(z), collapsed])
        derived = [np.reshape(function(parameters), len(parameters)) for function in model.derived.values()]
        return cls((*model.all_names, *model.derived), np.column_stack([parameters, *derived]), z)

    def adding(self, columns: Mapping[str, np.ndarray]) -> "Samples":
        """These samples with more columns."""
        return Samples((*self.names, *columns), np.column_stack([self.array, *columns.values()]), self.z)

    def first(self, count: int) -> "Samples":
        """The first rows, which are a fair sample."""
        return Samples(self.names, self.array[:count].copy(), None if self.z is None else self.z[:count].copy())

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """The named columns, (n, len(names))."""
        return np.column_stack([self[name] for name in names])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise KeyError(unknown("parameter", name, self.names))
        return self.array[:, self.names.index(name)]

    def __contains__(self, name: object) -> bool:
        return name in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<{len(self.array)} samples of {', '.join(self.names)}>"
