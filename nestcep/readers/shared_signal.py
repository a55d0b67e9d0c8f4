"""Whether two series show the same periodic signals in step, which confirms that their times count alike."""

import numpy as np
from scipy import optimize, stats

# The signals are looked for at periods above this many days, with so many frequencies in a peak's width and in all.
SHORTEST_PERIOD, OVERSAMPLING, MOST_FREQUENCIES = 0.3, 5, 200_000
# So many signals are compared, in at most so many rows of each series.
MOST_SIGNALS, MOST_ROWS = 3, 500
# A series needs this many rows, and two more for each signal, to show a phase of its own.
FEWEST_ROWS = 6
# A peak is a signal if noise would reach it less often than this. Two series differ if chance would part them less
# often than this.
CHANCE = 0.01

Rows = tuple[np.ndarray, np.ndarray]  # times in days, and values


def _thinned(time: np.ndarray, values: np.ndarray) -> Rows:
    every = len(time) // MOST_ROWS + 1
    return time[::every], values[::every]


def _residuals(frequencies: np.ndarray, parts: list[Rows]) -> np.ndarray:
    """What is left of the values by sinusoids that the `parts` share, and an offset for each part."""
    time, values = (np.concatenate(own) for own in zip(*parts, strict=True))
    offsets = np.repeat(np.eye(len(parts)), [len(part[0]) for part in parts], axis=0)
    angle = 2 * np.pi * np.outer(time - time.mean(), frequencies)
    design = np.column_stack([offsets, np.cos(angle), np.sin(angle)])
    return values - design @ np.linalg.lstsq(design, values)[0]


def _fit(frequencies: np.ndarray, groups: list[list[Rows]], step: float) -> optimize.OptimizeResult:
    """Refine the frequencies, where each of the `groups` has amplitudes and phases of its own."""
    return optimize.least_squares(
        lambda shift: np.concatenate([_residuals(frequencies + step * shift, parts) for parts in groups]),
        np.zeros(len(frequencies)),
    )


def in_step(first: Rows, second: Rows) -> bool:
    """Whether two series overlap in time, have a signal, and agree on its amplitude and phase, and on any others'.

    The strongest signals are found one by one in the sum of the two periodograms, which no zero point affects. An
    F test then compares sinusoids that are the same in both series with sinusoids that are fitted to each.
    """
    from astropy.timeseries import LombScargle  # slow to import

    if first[0].min() > second[0].max() or second[0].min() > first[0].max():
        return False
    parts = [_thinned(*first), _thinned(*second)]
    counts, span = [len(time) for time, _ in parts], max(np.ptp(time) for time, _ in parts)
    if not all(np.ptp(column) for part in parts for column in part):
        return False
    step = 1 / (OVERSAMPLING * span)
    grid, frequencies = step * np.arange(1, np.clip(1 / (SHORTEST_PERIOD * step), 3, MOST_FREQUENCIES)), np.empty(0)
    freedom, squares = sum(counts) - 2, sum(np.sum(_residuals(frequencies, [part]) ** 2) for part in parts)
    for _ in range(min(MOST_SIGNALS, (min(counts) - FEWEST_ROWS) // 2)):
        left = (LombScargle(part[0], _residuals(frequencies, [part]), normalization="psd") for part in parts)
        trial = np.append(frequencies, grid[np.nanargmax(sum(own.power(grid) for own in left))])
        apart = _fit(trial, [[part] for part in parts], step)
        if len(grid) * _chance(squares, 2 * apart.cost, 4, freedom - 5) > CHANCE:
            break
        frequencies, freedom, squares = trial + step * apart.x, freedom - 5, 2 * apart.cost
    if not len(frequencies):
        return False
    return _chance(2 * _fit(frequencies, [parts], step).cost, squares, 2 * len(frequencies), freedom) > CHANCE


def _chance(before: float, after: float, added: int, freedom: int) -> float:
    """How often noise would lower a sum of squares this far, with `added` parameters and `freedom` degrees left."""
    return float(stats.f.sf((before - after) / added / (after / freedom), added, freedom))
