"""Proposing an orbit from the periodogram of what the other orbits leave unexplained.

In each cell of frequency and shape (see shapes.py) the likelihood is Gaussian in a = K exp(iλ), which gives both
the cell's weight and a draw of K and λ.
"""

import numpy as np
from scipy.special import ndtr

from nestcep.densities import DISCARDED, Density, shares
from nestcep.errors import InputError
from nestcep.model import Precision
from nestcep.numerics.weights import LOG_2PI, log_standard_normal
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import Orbit
from nestcep.orbits.shapes import CIRCULAR, Shapes
from nestcep.priors import Polar, from_cube

# Cells to each 1 / baseline. A window holds a strong signal, whose peak is sharper.
OVERSAMPLING, WINDOW_OVERSAMPLING = 6, 40
MAX_FREQUENCIES = 3_000_000
BLOCK = 256
# So many peaks of the spectral window are kept.
ALIASES = 16
# The proposal's amplitudes are wider than the fit's, and a share of its cells follows the prior.
WIDEN, PRIOR_SHARE = 1.2, 0.05
# The share of the floor (see `_plane`) where a planet lowers χ² by nothing, and the fall that halves it.
FLOOR_SHARE, FLOOR_GAIN = 0.4, 4
# The prior's density of a is tabulated on this many rungs to each e-fold of K, from the smallest K.
RUNGS_PER_FOLD, RUNGS, SMALLEST_AMPLITUDE = 8, 200, 1e-4
LOG_SMALLEST_SQUARE = float(2 * np.log(SMALLEST_AMPLITUDE))


class Periodogram:
    """Cells of frequency over the prior of an `orbit`'s period, or a `window` of it, each split into `shapes`.

    `time` counts from the epoch of the mean longitude.
    `grams` (pairs, frequencies) holds the weighed products of every two of the harmonics' cosines and sines.
    """

    def __init__(
        self,
        model: OrbitModel,
        orbit: Orbit,
        precision: Precision,
        shapes: Shapes = CIRCULAR,
        window: tuple[float, float] | None = None,
    ) -> None:
        time, baseline, period, amplitude = model.time, model.baseline, orbit.period, orbit.amplitude
        self.precision, self.shapes, self.amplitude = precision, shapes, Polar(amplitude)
        high, low = 1 / period.transform([1e-9, 1 - 1e-9])
        if window is not None:
            low, high = max(low, window[0]), min(high, window[1])
        count = max(int((high - low) * baseline * (OVERSAMPLING if window is None else WINDOW_OVERSAMPLING)), 20)
        if count > MAX_FREQUENCIES:
            raise InputError(
                f"periods down to {1 / high:.3g} d over {baseline:.0f} d are too many to search. "
                "Raise the shortest period."
            )
        self.step = (high - low) / count
        self.frequencies = high - self.step * (np.arange(count) + 0.5)
        self.levels = ndtr(period.to_normal(1 / np.linspace(high, low, count + 1), {}))
        self.masses = np.maximum(np.diff(self.levels), 1e-300)
        self.log_masses = np.log(self.masses).astype(np.float32)
        sizes = SMALLEST_AMPLITUDE * np.exp((np.arange(RUNGS) + 0.5) / RUNGS_PER_FOLD)
        self.heights = (np.maximum(amplitude.log_density(sizes), -50) - np.log(sizes)).astype(np.float32)
        self.floors = np.sqrt(np.maximum(ndtr(amplitude.to_normal(sizes, {})), 1e-4) / 2).astype(np.float32)
        self._turns = [
            np.exp(-2j * np.pi * np.outer(*pair)).astype(np.complex64)
            for pair in ((self.frequencies[::BLOCK], time), (time, -self.step * np.arange(BLOCK)))
        ]
        self.grams = self._grams()
        # The ridge also covers the rounding of single precision.
        self.ridge = np.float32((np.ptp(model.values) or 1.0) ** -2 + 2e-6 * precision.diagonal.sum())

    def _grams(self) -> np.ndarray:
        count, diagonal = self.shapes.harmonics, self.precision.diagonal
        window = self.sums(diagonal[None], 2 * count)[:, 0]
        window = np.vstack([np.full_like(window[:1], diagonal.sum()), np.zeros_like(window[:1]), window]) / 2
        grams = np.empty((len(self.shapes.pairs), len(self.masses)), np.float32)
        for gram, (i, j) in zip(grams, self.shapes.pairs, strict=True):
            odd = (i + j) % 2  # a cosine times a sine
            total, difference = window[2 * (i // 2 + j // 2 + 2) + odd], window[2 * (i // 2 - j // 2) + odd]
            gram[:] = (-total if i % 2 and j % 2 else total) + (-difference if j % 2 and odd else difference)
        for first in range(0, self.precision.low_rank.shape[1], 8):
            parts = self.sums(self.precision.low_rank.T[first : first + 8], count)
            for gram, (i, j) in zip(grams, self.shapes.pairs, strict=True):
                gram -= np.einsum("vf,vf->f", parts[i], parts[j])
        return grams

    def aliases(self, time: np.ndarray) -> np.ndarray:
        """The highest peaks of the spectral window (k, 3): the running total of their chances, their frequencies, and
        their phases. Two frequencies that differ by one of these look alike at the rows."""
        weights = self.precision.diagonal / self.precision.diagonal.sum()
        heights = np.hypot(*self.sums(weights[None], 1)[:, 0]).astype(float)
        peaks = 1 + np.flatnonzero((heights[1:-1] > heights[2:]) & (heights[1:-1] > heights[:-2]))
        peaks = peaks[np.argsort(-heights[peaks])[:ALIASES]]
        before, top, after = heights[peaks - 1], heights[peaks], heights[peaks + 1]
        frequencies = self.frequencies[peaks] - self.step * (after - before) / (2 * (2 * top - before - after))
        phases = np.angle(np.exp(2j * np.pi * np.outer(frequencies, time)) @ weights)
        # An alias is a rival only if it keeps most of the signal's power.
        return np.column_stack([np.cumsum(top**8) / np.sum(top**8), frequencies, phases])

    def whitened(self, *numbers: np.ndarray) -> tuple[np.ndarray, ...]:
        """The best a in units of its errors, and the Cholesky factor [[a, 0], [b, c]] of its precision."""
        x, y, xx, xy, yy = numbers
        a = np.sqrt(np.maximum(xx, 0) + self.ridge)
        b = xy / a
        c = np.sqrt(np.maximum(yy - b * b, 0) + self.ridge)
        first = x / a
        return first, (y - b * first) / c, a, b, c

    def gains(self, sums: np.ndarray) -> np.ndarray:
        """The fall in χ² (m, frequencies) that a sinusoid brings, from the `sums` of weighed residuals."""
        first, second = self.whitened(*sums[:2], *self.grams[:3])[:2]
        return first**2 + second**2

    def sums(self, vectors: np.ndarray, harmonics: int) -> np.ndarray:
        """Σ v exp(−2πi k f t), real then imaginary part, (2 harmonics, vectors, frequencies). Each f is a block's
        start plus a step within it, which makes this a matrix product with no table of all frequencies by all times."""
        sums = np.empty((2 * harmonics, len(vectors), len(self.masses)), np.float32)
        starts, within = self._turns
        for k in range(harmonics):
            if k:
                starts, within = starts * self._turns[0], within * self._turns[1]
            for index, vector in enumerate(vectors.astype(np.float32)):
                own = ((starts * vector) @ within).ravel()[: len(self.masses)]
                sums[2 * k, index], sums[2 * k + 1, index] = own.real, own.imag
        return sums


class OrbitDensity(Density):
    """A density of one orbit's z (n, 5): the mean of one for each of the `residuals` (m, rows), with the likelihood
    raised to `beta` and the noise scaled to fit. It is flattened further where an orbit would gain more than
    `most_gain` in ln L. `weights` (m, cells) are each frequency's probability."""

    cube_size = 9

    def __init__(
        self, grid: Periodogram, residuals: np.ndarray, beta: np.ndarray | float = 1.0, most_gain: float = np.inf
    ) -> None:
        self.grid, self.shapes, self.size = grid, grid.shapes, len(residuals)
        pulled, count = grid.precision.weigh(residuals), len(grid.masses)
        self.sums = grid.sums(pulled, self.shapes.harmonics)
        gains = grid.gains(self.sums).max(axis=1)
        left = np.maximum((pulled * residuals).sum(axis=1) - gains, 0)
        variances = np.maximum(np.clip(left / residuals.shape[1], 0.7, None) / beta, gains / (2 * most_gain))
        self.widths = np.sqrt(variances).astype(np.float32)
        log_weights, step = np.empty((self.size, count)), 40_000 // (self.size * len(self.shapes.masses))
        for start in range(0, count, step):
            cells = slice(start, start + step)
            own = self._fit(np.arange(self.size)[:, None], cells, self.sums[:, :, cells])[0]
            top = own.max(axis=0)
            log_weights[:, cells] = top + np.log(np.exp(np.maximum(own - top, -50)).sum(axis=0))
        top = log_weights.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(log_weights - top, -50))
        totals = weights.sum(axis=1, keepdims=True)
        self.log_norms = (np.log((1 - PRIOR_SHARE) / totals) - top)[:, 0]
        self.floor = PRIOR_SHARE / grid.masses.sum()
        self.weights = (1 - PRIOR_SHARE) * weights / totals + self.floor * grid.masses
        self.cumulative = np.cumsum(self.weights)

    def _fit(
        self, rows: np.ndarray, cells: np.ndarray | slice, sums: np.ndarray, own: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """At some frequencies: ln of the weight, then a and its precision. A new first axis holds every shape, or
        each frequency's `own`."""
        grid, shapes, variance = self.grid, self.shapes, self.widths[rows] ** 2
        numbers = [*np.tensordot(shapes.linear, sums, 1), *(shapes.quadratic @ grid.grams[:, cells])[:, :, None]]
        log_masses = shapes.log_masses[:, None, None]
        if own is not None:
            numbers, log_masses = [x[own, :, np.arange(len(own))].T[None] for x in numbers], shapes.log_masses[own]
        first, second, a, b, c = grid.whitened(*numbers)
        gains, log_area = first * first + second * second, np.log(a * c)
        # The prior's density in the plane of a is taken at the best K, or one error out.
        rungs = (np.log(gains + variance) - (log_area + LOG_SMALLEST_SQUARE)) * (RUNGS_PER_FOLD / 2)
        log_prior = grid.log_masses[cells] + log_masses - log_area
        log_weights = gains / (2 * variance) + grid.heights.take(rungs.astype(int), mode="clip") + log_prior
        return log_weights, first, second, a, b, c

    def _cells(self, rows: np.ndarray, cells: np.ndarray, own: np.ndarray | None = None) -> tuple[np.ndarray, ...]:
        """Like `_fit`, (shapes, m or 1, n), but with each cell's probability over its prior first."""
        log_weights, *rest = self._fit(rows, cells, self.sums[:, np.atleast_2d(rows), cells], own)
        fitted = np.exp(np.clip(log_weights + self.log_norms[rows], -50, 0))
        masses = self.shapes.masses[:, None, None] if own is None else self.shapes.masses[own]
        return fitted / (self.grid.masses[cells] * masses) + self.floor, *rest

    def _plane(self, rows: np.ndarray, *fit: np.ndarray) -> tuple[np.ndarray, ...]:
        """The whitened centre and width of a; then the share of draws that go to the floor, and its width in z.

        The prior falls as 1 / K², which draws a faint planet's K down. The floor is the prior's peak at K = 0, out to
        where the data can tell.
        """
        (first, second, a, _, c), width = fit, self.widths[rows]
        gains = (first**2 + second**2) / width**2
        rungs = np.log(width**2 / (a * c * SMALLEST_AMPLITUDE**2)) * (RUNGS_PER_FOLD / 2)
        shrink, floor = gains / (gains + 1.5), self.grid.floors.take(rungs.astype(int), mode="clip")
        return shrink * first, shrink * second, WIDEN * width, FLOOR_SHARE / (1 + (gains / FLOOR_GAIN) ** 2), floor

    def transform(self, cube: np.ndarray) -> np.ndarray:
        rows = np.minimum(cube[:, -1] * self.size, self.size - 1).astype(int)
        grid, count, noise = self.grid, len(self.grid.masses), from_cube(cube[:, 1:3])
        cells = (np.searchsorted(self.cumulative, rows + cube[:, 5]) - rows * count).clip(0, count - 1)
        boosts, *fits = self._cells(rows, cells)
        odds = np.cumsum(boosts[:, 0] * self.shapes.masses[:, None], axis=0)
        shapes = (odds[:-1] < cube[:, 6] * odds[-1]).sum(axis=0)
        first, second, a, b, c = (fit[shapes, 0, np.arange(len(cells))] for fit in fits)
        first, second, width, share, floor = self._plane(rows, first, second, a, b, c)
        imaginary = (second + width * noise[:, 1]) / c
        real = (first + width * noise[:, 0] - b * imaginary) / a
        size, angle, on_floor = np.hypot(real, imaginary), np.arctan2(imaginary, real), cube[:, 7] < share
        fitted = grid.amplitude.to_normal(np.column_stack([size, angle]), {})
        plane = np.where(on_floor[:, None], floor[:, None] * noise, fitted)
        period = from_cube(grid.levels[cells] + cube[:, 0] * grid.masses[cells])
        shape = self.shapes.place(shapes, cube[:, 3:5], np.arctan2(plane[:, 1], plane[:, 0]))
        z = np.column_stack([period, plane, shape])
        z[~on_floor & (grid.amplitude.radius.log_density(size) == -np.inf)] = DISCARDED
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        grid, level, rows = self.grid, ndtr(z[:, 0]), np.arange(self.size)[:, None]
        cells = np.searchsorted(grid.levels[1:-1], level)
        inside = (level >= grid.levels[0]) & (level <= grid.levels[-1])
        size, angle = grid.amplitude.from_normal(z[:, 1:3], {}).T
        shapes = self.shapes.locate(z[:, 3:], angle)
        boosts, first, second, a, b, c = (fit[0] for fit in self._cells(rows, cells, shapes))
        first, second, width, share, floor = self._plane(rows, first, second, a, b, c)
        real, imaginary = size * np.cos(angle), size * np.sin(angle)
        misses = (a * real + b * imaginary - first) ** 2 + (c * imaginary - second) ** 2
        log_prior = np.maximum(grid.amplitude.radius.log_density(size), -700) - np.log(2 * np.pi * size + 1e-300)
        # Both parts are over the prior's density.
        log_fit = np.log((1 - share) * a * c / width**2) - misses / (2 * width**2) - LOG_2PI - log_prior
        log_floor = np.log(share / floor**2 + 1e-37) - (z[:, 1] ** 2 + z[:, 2] ** 2) * (floor**-2 - 1) / 2
        log_boost = shares(np.log(boosts) + np.logaddexp(log_fit, log_floor))[1] - np.log(self.size)
        return log_boost + np.where(inside, log_standard_normal(z), -1e30)
