"""Proposing a planet from the periodogram of what the others leave unexplained.

A circular orbit is Re(a exp(2πi f t)) with a = K exp(iλ). At each frequency f the likelihood is Gaussian in a,
which gives both the frequency's weight and a draw of K and λ. The eccentricity is drawn about its prior.
"""

import numpy as np
from scipy.special import ndtr

from nestcep.errors import InputError
from nestcep.planets.noise import Given, Noise
from nestcep.planets.orbits import Planet
from nestcep.planets.signals import Window
from nestcep.priors import Polar, from_cube
from nestcep.sampling.guide import DISCARDED
from nestcep.weights import LOG_2PI, log_standard_normal

OVERSAMPLING = 6
MAX_FREQUENCIES = 3_000_000
BLOCK = 256
# The proposal's amplitudes and eccentricities are wider than the fit's and the prior's.
# A share of its frequencies follows the prior.
WIDEN, PRIOR_SHARE = 1.3, 0.1


class Periodogram:
    """Cells of frequency over one planet's prior, with the noise fixed at the point `given`."""

    def __init__(self, noise: Noise, planet: Planet, given: Given) -> None:
        self.noise, self.period, self.amplitude = noise, planet.period, Polar(planet.amplitude)
        high, low = 1 / planet.period.transform([1e-9, 1 - 1e-9])
        count = max(int((high - low) * noise.baseline * OVERSAMPLING), 20)
        if count > MAX_FREQUENCIES:
            raise InputError(
                f"periods down to {1 / high:.3g} d over {noise.baseline:.0f} d are too many to search. "
                "Raise the shortest period."
            )
        self.step = (high - low) / count
        self.frequencies = high - self.step * (np.arange(count) + 0.5)
        inner = ndtr(planet.period.to_normal(1 / (self.frequencies[:-1] - self.step / 2), {}))
        self.levels = np.concatenate([[0], inner, [1]])
        self.masses = np.maximum(np.diff(self.levels), 1e-300)
        self.diagonal, self.low_rank = noise.precision(given)
        doubled, total = self._transform(self.diagonal[None], 2, complex)[0], self.diagonal.sum()
        gram = np.array([total + doubled.real, doubled.imag, total - doubled.real]) / 2
        for first in range(0, self.low_rank.shape[1], 8):
            parts = self._transform(self.low_rank.T[first : first + 8], 1, complex)
            gram -= [
                (parts.real**2).sum(axis=0),
                (parts.real * parts.imag).sum(axis=0),
                (parts.imag**2).sum(axis=0),
            ]
        self.typical_error = float(np.median(gram[0] + gram[2]) / 2) ** -0.5
        ridge = noise.range**-2 + 1e-9 * total
        # The Cholesky factor [[a, 0], [b, c]] of each cell's precision.
        self.a = np.sqrt(gram[0].clip(0) + ridge)
        self.b = gram[1] / self.a
        self.c = np.sqrt((gram[2] - self.b**2).clip(0) + ridge)

    def _transform(self, vectors: np.ndarray, harmonic: int, precision: type) -> np.ndarray:
        """Σ v exp(−2πi h f t) (vectors, frequencies). Each f is a block's start plus a step within it, which makes
        this one matrix product with no table of all frequencies by all times."""
        angle = -2j * np.pi * harmonic * self.noise.time
        starts = np.exp(np.outer(self.frequencies[::BLOCK], angle)).astype(precision)
        within = np.exp(np.outer(angle, -self.step * np.arange(BLOCK))).astype(precision)
        return np.array([((starts * v.astype(precision)) @ within).ravel()[: len(self.frequencies)] for v in vectors])

    def proposal(
        self, residuals: np.ndarray, beta: np.ndarray | float = 1.0, window: Window | None = None
    ) -> "Proposal":
        """For each of the `residuals` (m, rows), with the likelihood raised to `beta` and the noise scaled to fit."""
        pulled = residuals * self.diagonal - residuals @ self.low_rank @ self.low_rank.T
        sums = self._transform(pulled, 1, np.complex64)
        first = sums.real / self.a
        second = (sums.imag - self.b * first) / self.c
        gains = first**2 + second**2
        left = np.maximum((pulled * residuals).sum(axis=1) - gains.max(axis=1), 0)
        widths = np.sqrt(np.clip(left / len(self.diagonal), 0.5, None) / beta)[:, None]
        # The prior's density in the plane of a, at the best K or one error out, on a coarse scale of K.
        sizes = np.sqrt((gains + widths**2) / (self.a * self.c))
        scale = np.geomspace(sizes.min(), sizes.max() * 1.01, 64)
        heights = np.maximum(self.amplitude.radius.log_density(scale), -50) - np.log(scale)
        rungs = (np.log(sizes / scale[0]) / np.log(scale[1] / scale[0])).astype(int)
        log_weights = gains / (2 * widths**2) + heights[rungs] + np.log(self.masses / (self.a * self.c))
        if window is not None:
            log_weights -= 1e3 * (np.abs(self.frequencies - sum(window) / 2) > (window[1] - window[0] + self.step) / 2)
        weights = np.exp(np.maximum(log_weights - log_weights.max(axis=1, keepdims=True), -50))
        weights = (1 - PRIOR_SHARE) * weights / weights.sum(axis=1, keepdims=True) + PRIOR_SHARE * self.masses
        return Proposal(self, weights, first, second, WIDEN * widths[:, 0])


class Proposal:
    """Densities of one planet's z (n, 5). `rows` says which of the residuals each point goes by."""

    cube_size = 6

    def __init__(
        self,
        grid: Periodogram,
        weights: np.ndarray,
        first: np.ndarray,
        second: np.ndarray,
        widths: np.ndarray,
    ) -> None:
        self.grid, self.weights, self.first, self.second, self.widths = grid, weights, first, second, widths
        self.cumulative = np.cumsum(weights)

    def transform(self, cube: np.ndarray, rows: np.ndarray) -> np.ndarray:
        grid, count, noise = self.grid, len(self.grid.masses), from_cube(cube[:, :5])
        cells = (np.searchsorted(self.cumulative, rows + cube[:, 5]) - rows * count).clip(0, count - 1)
        imaginary = (self.second[rows, cells] + self.widths[rows] * noise[:, 2]) / grid.c[cells]
        real = (self.first[rows, cells] + self.widths[rows] * noise[:, 1] - grid.b[cells] * imaginary) / grid.a[cells]
        polar = np.column_stack([np.hypot(real, imaginary), np.arctan2(imaginary, real)])
        z = np.column_stack(
            [
                from_cube(grid.levels[cells] + cube[:, 0] * grid.masses[cells]),
                grid.amplitude.to_normal(polar, {}),
                WIDEN * noise[:, 3:],
            ]
        )
        z[grid.amplitude.radius.log_density(polar[:, 0]) == -np.inf] = DISCARDED
        return z

    def log_density(self, z: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(n,) for rows (n,), and (m, n) for rows (m, 1)."""
        grid, cells = self.grid, np.searchsorted(self.grid.levels[1:-1], ndtr(z[:, 0]))
        size, angle = grid.amplitude.from_normal(z[:, 1:3], {}).T
        real, imaginary, widths = size * np.cos(angle), size * np.sin(angle), self.widths[rows]
        misses = (grid.a[cells] * real + grid.b[cells] * imaginary - self.first[rows, cells]) ** 2
        misses += (grid.c[cells] * imaginary - self.second[rows, cells]) ** 2
        log_plane = np.log(grid.a[cells] * grid.c[cells] / widths**2) - misses / (2 * widths**2) - LOG_2PI
        log_eccentric = log_standard_normal(z[:, 3:] / WIDEN) - 2 * np.log(WIDEN)
        log_prior = np.maximum(grid.amplitude.radius.log_density(size), -700) - np.log(2 * np.pi * size + 1e-300)
        return (
            np.log(self.weights[rows, cells] / grid.masses[cells])
            + log_plane
            - log_prior
            + log_standard_normal(z[:, :3])
            + log_eccentric
        )
