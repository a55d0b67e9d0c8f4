"""A periodic series."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nestcep.errors import InputError
from nestcep.numerics import harmonics
from nestcep.readers import Record, Series

MAX_ORDER = 30


@dataclass(frozen=True)
class Curve:
    """Phase is counted from the first time. A blank error is the median one, or else a tenth of the values' spread.

    Attributes
    ----------
    unit
        Of the values. Those in "mag" are drawn with the bright end up.
    places, records
        For a series from a file: each row's line or row number, and what was read.
    nuisance
        Terms (n, k) that are added to the curve, each times a coefficient with the prior N(0, σ²), where σ is the
        scale of the errors. They stand for what is not known of the period and of the sources' offsets.
    """

    name: str
    series: Series
    period: float
    unit: str = ""
    places: np.ndarray | None = None
    records: Sequence[Record] = ()
    nuisance: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not 0 < self.period < np.inf:
            raise InputError(f"the period must be positive, not {self.period}.")
        if not len(self.series) or not self.highest_order or not np.ptp(self.series.value):
            raise InputError(
                f"{self.series.origin}: too few rows. A curve needs 4 different values at different phases."
            )

    def angle(self, time: np.ndarray) -> np.ndarray:
        return 2 * np.pi * ((time - self.series.time.min()) / self.period % 1)

    @cached_property
    def highest_order(self) -> int:
        return harmonics.highest_order(self.angle(self.series.time), MAX_ORDER)

    @cached_property
    def errors(self) -> np.ndarray:
        stated = self.series.error[~np.isnan(self.series.error)]
        return np.nan_to_num(self.series.error, nan=np.median(stated) if len(stated) else 0.1 * self.series.value.std())

    @cached_property
    def nuisance_directions(self) -> tuple[np.ndarray, np.ndarray]:
        """U (n, k) and S (k,) of the singular value decomposition of the nuisance terms over the errors."""
        assert self.nuisance is not None
        directions, sizes, _ = np.linalg.svd(self.nuisance / self.errors[:, None], full_matrices=False)
        return directions, sizes
