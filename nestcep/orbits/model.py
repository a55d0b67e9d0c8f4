"""A model of radial velocities: orbits, linear terms and noise."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from nestcep.model import Model, NamedPriors, Precision, Target
from nestcep.orbits import dense_process, linear_process
from nestcep.orbits.kepler import orbit_velocities
from nestcep.orbits.noise import (
    ERROR_SCALE,
    JITTERS,
    LINEAR_COST,
    PROCESS,
    TERM_SCALE,
    WHITE,
    Rows,
    evaluate,
    new_whitening,
)
from nestcep.orbits.orbit import ORBIT_SIZE, Orbit
from nestcep.priors import Prior

# Points are taken in parts of about this many numbers, which stay in the cache.
BLOCK = 100_000
# A periodogram keeps a process's modes until what is left is this share of the white variance, or up to so many.
LEFT_WHITE, MAX_MODES = 0.1, 200


class OrbitModel:
    """`rows.values` = Σ K [cos(ν + ω) + e cos ω] + linear terms + noise, at times that count from the `epoch`.

    Points (n, ndim) hold the `noise_size` parameters of the noise, and then five for each of the `orbits`. `noise`
    gives each of the first its prior, and its place among the settings of the `rows`.
    """

    def __init__(
        self, rows: Rows, noise: Mapping[str, tuple[Prior, int]], orbits: list[Orbit], epoch: float = 0
    ) -> None:
        self.rows, self.time, self.values, self.orbits, self.epoch = rows, rows.time, rows.values, orbits, epoch
        self.noise_size, self.baseline = len(noise), float(np.ptp(rows.time))
        self.places = np.array([int(place) for _, place in noise.values()])
        self.priors: dict[Any, Prior] = {name: prior for name, (prior, _) in noise.items()}
        self.priors |= {name: prior for orbit in orbits for name, prior in orbit.priors.items()}
        self.prior, self.orbit_priors = NamedPriors(self.priors), [NamedPriors(orbit.priors) for orbit in orbits]
        self.ndim, self.names = len(self.prior.names), self.prior.names

    @property
    def first_exchangeable(self) -> int:
        """The number of orbits with priors of their own, which come before the others."""
        return sum(not orbit.exchangeable for orbit in self.orbits)

    def settings(self, points: np.ndarray) -> np.ndarray:
        """The noise's settings (n, ·), fixed and sampled."""
        settings = np.tile(self.rows.settings, (len(points), 1))
        settings[:, self.places] = points[:, : self.noise_size]
        return settings

    def evaluate(self, points: np.ndarray, linear: np.ndarray, *, draw: bool) -> np.ndarray:
        """ln L (n,) with `linear` terms (n, k). To `draw` them, pass standard normal numbers, which are overwritten."""
        noise, step = new_whitening(self.rows), max(BLOCK // len(self.time), 8)
        logs, settings = np.empty(len(points)), self.settings(points)
        for part in (slice(first, first + step) for first in range(0, len(points), step)):
            residuals = self.values - self.velocities(points[part], self.time)
            logs[part] = evaluate(self.rows, noise, settings[part], residuals, linear[part], draw)
        return logs

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """ln L (n,) with the linear terms integrated out: exactly in Gaussian noise, and otherwise by Laplace."""
        return self.evaluate(points, np.zeros((len(points), len(self.rows.design))), draw=True)

    def white_variances(self, settings: np.ndarray) -> np.ndarray:
        """The squared scale (rows,) of the white noise, for one set of settings."""
        return settings[ERROR_SCALE] ** 2 * self.rows.errors**2 + settings[JITTERS + self.rows.instrument] ** 2

    @property
    def process(self) -> Any:
        """The module of the Gaussian process, or None."""
        return {WHITE: None, LINEAR_COST: linear_process}.get(self.rows.covariance, dense_process)

    def precision(self, settings: np.ndarray, trust: np.ndarray | float = 1.0) -> Precision:
        """About the inverse covariance of the noise and the linear terms, with each row's weight times `trust`²."""
        white, modes = self.white_variances(settings) / np.square(trust), np.empty((0, len(self.time)))
        if self.process:
            hyper = settings[PROCESS:JITTERS]
            modes, white = _strong_modes(lambda gaps: self.process.kernel(gaps, *hyper), self.time, white)
        widths = self.rows.widths * np.where(self.rows.scaled, settings[TERM_SCALE] + 1e-6, 1)
        noise = Precision(1 / white, np.empty((len(white), 0)))
        return noise.freed(np.vstack([modes, self.rows.design]), np.append(np.ones(len(modes)), widths))

    def target(self) -> Target:
        """For a search that stands in for that of a dearer model, whose budget these calls do not count against."""
        return Target(Model("stand-in", self.priors, self, vectorized=True))

    def given(self, points: np.ndarray) -> Mapping[str, np.ndarray]:
        return dict(zip(self.names, points.T, strict=False))

    def columns(self, orbit: int) -> slice:
        first = self.noise_size + ORBIT_SIZE * orbit
        return slice(first, first + ORBIT_SIZE)

    def elements(self, points: np.ndarray) -> np.ndarray:
        """Each orbit's `Orbit.elements`, (n, orbits, 5)."""
        given, elements = self.given(points), np.empty((len(points), len(self.orbits), ORBIT_SIZE))
        for index, orbit in enumerate(self.orbits):
            elements[:, index] = orbit.elements(given, self.epoch)
        return elements

    def elements_at(self, z: np.ndarray, orbits: list[int]) -> np.ndarray:
        """The same for some orbits only, from z."""
        elements = np.empty((len(z), len(orbits), ORBIT_SIZE))
        for place, index in enumerate(orbits):
            own = self.orbit_priors[index]
            given = own.given(own.from_normal(z[:, self.columns(index)]))
            elements[:, place] = self.orbits[index].elements(given, self.epoch)
        return elements

    def residuals(self, elements: np.ndarray) -> np.ndarray:
        """The velocities less some orbits, (n, rows)."""
        return self.values - orbit_velocities(self.time, elements)

    def velocities(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The star's motion (n, times), at days from the epoch."""
        return orbit_velocities(time, self.elements(points))


def _strong_modes(
    kernel: Callable[[np.ndarray], np.ndarray], time: np.ndarray, white: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Curves F (m, rows) with k ≈ Fᵀ F, by a pivoted Cholesky factorisation; and `white` plus the variance left."""
    modes, left = np.zeros((MAX_MODES, len(time))), kernel(np.zeros(len(time)))
    for count in range(MAX_MODES):
        if left[row := (left / white).argmax()] < LEFT_WHITE * white[row]:
            return modes[:count], white + left
        modes[count] = (kernel(time - time[row]) - modes[:count, row] @ modes[:count]) / np.sqrt(left[row])
        left = np.maximum(left - modes[count] ** 2, 0)
    return modes, white + left
