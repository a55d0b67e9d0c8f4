"""Measurements of one quantity against time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nestcep.errors import InputError

# Two sectors of TESS at its fastest cadence, 20 s, have about 240,000 rows.
MAX_ROWS = 250_000


@dataclass(frozen=True, init=False, eq=False)
class Series:
    """Arrays (n,) of `time` (days), `value`, `error` (NaN where unknown) and `source` (text).

    `origin` says where the rows came from, for messages.
    """

    time: np.ndarray
    value: np.ndarray
    error: np.ndarray
    source: np.ndarray
    origin: str

    def __init__(
        self, time: ArrayLike, value: ArrayLike, error: Any = None, source: Any = "data", origin: str = "arrays"
    ) -> None:
        try:
            time, value = np.array(time, float, ndmin=1), np.array(value, float, ndmin=1)
            error = np.broadcast_to(np.array(np.nan if error is None else error, float), time.shape)
            source = np.broadcast_to(np.asarray(source).astype(str), time.shape)
        except (TypeError, ValueError) as failure:
            raise InputError(f"{origin}: time, value and error must be numbers of one length ({failure}).") from None
        if time.ndim != 1 or value.shape != time.shape:
            raise InputError(f"{origin}: time has shape {time.shape} and value {value.shape}; both must be (n,).")
        if len(time) > MAX_ROWS:
            raise InputError(f"{origin}: {len(time)} rows, above the limit of {MAX_ROWS}. Bin them in time.")
        if (bad := ~np.isfinite(time + value) | (error < 0) | np.isinf(error)).any():
            raise InputError(f"{origin}, index {bad.argmax()}: times and values must be finite, and errors positive.")
        error = np.where(error == 0, np.nan, error)  # catalogues write 0 for "unknown"
        vars(self).update(time=time, value=value, error=error, source=source, origin=origin)

    @classmethod
    def join(cls, parts: Sequence["Series"]) -> "Series":
        time, value, error, source = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("time", "value", "error", "source")
        )
        return cls(time, value, error, source, "; ".join(dict.fromkeys(part.origin for part in parts)))

    def take(self, rows: np.ndarray) -> "Series":
        return Series(self.time[rows], self.value[rows], self.error[rows], self.source[rows], self.origin)

    def __len__(self) -> int:
        return len(self.time)
