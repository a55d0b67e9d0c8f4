"""Candidate ephemerides near a catalogue period, over any number of cycles."""

import numpy as np
from scipy.ndimage import maximum_filter

from nestcep.cepheid.curves.smooth import robust_sd
from nestcep.cepheid.data.rows import DECADE, Ephemeris, Rows

PERIOD_RANGE = 0.01
# Cycles per day squared: 0.6 cycles per decade squared, several times the fastest known drift.
CURVATURE_RANGE = 0.6 / DECADE**2
# Grid steps, in cycles at the ends of the data.
RATE_STEP, CURVATURE_STEP = 0.08, 0.12
MAX_RATES, MAX_CURVATURES, MAX_SEARCH_ROWS, MAX_CANDIDATES = 10_000, 200, 600, 8
# A candidate has the most power in a square of PEAK_WIDTH grid steps, and over PEAK_SHARE of the highest peak's.
PEAK_WIDTH, PEAK_SHARE = 5, 0.7


def _grid(extent: float, step: float, most: int) -> np.ndarray:
    """Multiples of `step` that cover ±`extent`, with at most `most` on each side of zero."""
    count = min(int(extent / step) + 1, most)
    return step * np.arange(-count, count + 1)


def candidates(rows: dict[str, Rows], period: float) -> list[Ephemeris]:
    """The catalogue's ephemeris, and the highest peaks of the first two harmonics' power over period and drift."""
    times = np.concatenate([these.series.time for these in rows.values()])
    epoch, reach = (times.max() + times.min()) / 2, np.ptp(times) / 2
    rates = _grid(PERIOD_RANGE * reach / period, RATE_STEP, MAX_RATES)
    curvatures = _grid(CURVATURE_RANGE * reach**2, CURVATURE_STEP, MAX_CURVATURES)
    power = np.zeros((len(rates), len(curvatures)))
    for these in rows.values():
        series = these.series.take(np.argsort(these.series.time)[:: len(these.series) // MAX_SEARCH_ROWS + 1])
        values = np.clip((series.value - np.median(series.value)) / robust_sd(series.value), -2, 2)
        x = (series.time - epoch) / reach
        by_rate = np.exp(2j * np.pi * np.outer(rates + reach / period, x))
        by_curvature = np.exp(2j * np.pi * np.outer(x * x, curvatures))
        for harmonic in 1, 2:
            sums = by_rate**harmonic @ ((values - values.mean())[:, None] * by_curvature**harmonic)
            power += np.abs(sums) ** 2 / len(x)
    peaks = np.argwhere((power == maximum_filter(power, PEAK_WIDTH)) & (power > PEAK_SHARE * power.max()))
    best = peaks[np.argsort(-power[tuple(peaks.T)])[:MAX_CANDIDATES]]
    found = [Ephemeris(epoch, 1 / (1 / period + rates[i] / reach), curvatures[j] / reach**2) for i, j in best]
    return [Ephemeris(epoch, period), *found]
