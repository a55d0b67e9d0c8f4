"""Posterior samples."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from nestcep.errors import unknown
from nestcep.model import Model


class Samples(Mapping[str, np.ndarray]):
    """Equally weighted samples: `samples["slope"]` is one column, and `np.asarray(samples)` is (n, columns)."""

    def __init__(self, names: Sequence[str], array: np.ndarray) -> None:
        self.names, self.array = tuple(names), array

    @classmethod
    def of(cls, model: Model, parameters: np.ndarray) -> "Samples":
        """A model's parameters (n, len(all_names)), followed by its derived quantities."""
        derived = [np.reshape(function(parameters), len(parameters)) for function in model.derived.values()]
        return cls((*model.all_names, *model.derived), np.column_stack([parameters, *derived]))

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """The named columns, (n, len(names))."""
        return np.column_stack([self[name] for name in names])

    def distinct(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The named columns without the repeats that resampling made, and weights that sum to one."""
        rows, counts = np.unique(self.columns(names), axis=0, return_counts=True)
        return rows, counts / counts.sum()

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
