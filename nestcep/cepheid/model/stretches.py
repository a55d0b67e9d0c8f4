"""A curve's rows, summed over stretches of time, so that the collapsed likelihood costs the same for any number.

Only the phase correction moves a row from point to point, and it is nearly the same for rows that are close in time.
The rows of a stretch keep their own phases and share one correction. The full likelihood shares nothing.
"""

from typing import NamedTuple

import numpy as np

from nestcep.cepheid.data.rows import Rows

# Time is cut into this many equal parts, and again into as many of equal weight. What varies within a stretch is then
# about 1 / (2 PARTS)² of what the rows say of the period.
PARTS = 64


class Stretches(NamedTuple):
    """Sorted by source. `timing` (n, 3) holds a phase in cycles and the mean phase terms. With θ counted from that
    phase, `weight` (n, 2 order + 1) is Σ w exp(imθ), and `value` is Σ w y exp(imθ)."""

    timing: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    source: np.ndarray


def sum_stretches(rows: Rows, timing: np.ndarray, order: int, *, merge: bool) -> Stretches:
    """`timing` (rows, 3) holds each row's phase and phase terms. Unless they `merge`, each row is a stretch."""
    time, weight = rows.series.time, rows.weights
    shares, by_time = np.arange(1, PARTS) / PARTS, np.argsort(time)
    equal_weights = np.interp(shares, np.cumsum(weight[by_time]) / weight.sum(), time[by_time])
    edges = np.sort([*(time.min() + shares * np.ptp(time)), *equal_weights])
    key = rows.source_index * (len(time) + len(edges)) + (edges.searchsorted(time) if merge else np.arange(len(time)))
    ordered = np.argsort(key, kind="stable")
    _, starts, stretch = np.unique(key[ordered], return_index=True, return_inverse=True)

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * weight[ordered, None], starts)

    timing = timing[ordered]
    mean = total(timing) / total(np.ones((len(time), 1)))
    powers = np.exp(2j * np.pi * np.outer(timing[:, 0] - mean[stretch, 0], np.arange(2 * order + 1)))
    values = total(powers[:, : order + 1] * rows.series.value[ordered, None])
    return Stretches(mean, values, total(powers), rows.source_index[ordered][starts])
