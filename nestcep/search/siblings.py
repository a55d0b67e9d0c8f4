"""Trying one model's peaks in another that is nested with it."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from scipy.spatial.distance import cdist

from nestcep.errors import OutOfCalls
from nestcep.model import Model, Target, locate
from nestcep.numerics.weights import LOG_2PI
from nestcep.search.climbs import Reached, choose_differences, climb_together
from nestcep.search.landscape import HEAVY
from nestcep.search.peaks import measure_peak

# A peak is new if it holds under this share of the samples that its evidence calls for, and that is this many or more.
SHORTFALL, FEWEST_EXPECTED = 0.1, 8
# How near the samples are to each other is measured from so many of them to so many others.
TRIALS, MAX_SAMPLES = 30, 1000


def carry_over(
    source: Model, z: np.ndarray, to: Model, null: Mapping[str, float], rng: np.random.Generator
) -> np.ndarray:
    """Points z of one model as points of another. A parameter that only that one has takes its `null` value, or else
    a draw from its prior."""
    values = dict(null) | dict(zip(source.names, source.prior.from_normal(z).T, strict=True))
    theta = np.column_stack([np.broadcast_to(values.get(name, np.nan), len(z)) for name in to.names])
    return locate(to.prior, theta, rng.standard_normal(theta.shape))


def unseen_peaks(
    target: Target, starts: np.ndarray, samples: np.ndarray, log_z: float, rng: np.random.Generator
) -> np.ndarray:
    """The heavy peaks (k, ndim) that climbs from the `starts` reach, and that a run's posterior `samples` z lack."""
    unseen: list[np.ndarray] = []
    ndim = target.ndim
    with suppress(OutOfCalls):
        among = _among(target, samples)
        heights = target.log_p(starts) + ndim * LOG_2PI / 2
        new = (heights > -np.inf) & ~among(starts, heights)
        if new.any():
            differences = choose_differences(target, starts[new], target.log_l(starts[new]))
            ends = climb_together(target, starts[new], differences, arrived=among)
            rows = np.flatnonzero(~among(ends.z, ends.height) & (ends.height > log_z + np.log(HEAVY)))
            while len(rows):
                row = rows[ends.height[rows].argmax()]
                peak = measure_peak(target, ends.z[row], ends.height[row], rng)
                rows = rows[(rows != row) & ~peak.holds(ends.z[rows], ends.height[rows])]
                expected = len(samples) * np.exp(min(peak.log_mass - log_z, 0))
                inside = np.sum(peak.shape.squared_radii(samples) < ndim + 3 * np.sqrt(2 * ndim))
                if expected > max(HEAVY * len(samples), FEWEST_EXPECTED) and inside < SHORTFALL * expected:
                    unseen.append(peak.z)
    return np.reshape(unseen, (-1, ndim))


def _among(target: Target, samples: np.ndarray) -> Reached:
    """Which points are as near to the samples as these are to each other, and not far higher than they are."""
    distinct = samples[np.sort(np.unique(samples[:, 0], return_index=True)[1])][:MAX_SAMPLES]
    if len(distinct) < 2 * TRIALS:
        return lambda z, heights: np.zeros(len(z), bool)
    trials, others, scale = distinct[:TRIALS], distinct[TRIALS:], distinct.std(axis=0)
    # A Gaussian's peak is ndim / 2 above its typical sample.
    ceiling = target.log_p(trials).max() + target.ndim * (LOG_2PI + 1) / 2 + 1

    def gaps(z: np.ndarray) -> np.ndarray:
        return cdist(z / scale, others / scale).min(axis=1)

    usual = np.quantile(gaps(trials), 0.9)
    return lambda z, heights: (gaps(z) < usual) & (heights < ceiling)
