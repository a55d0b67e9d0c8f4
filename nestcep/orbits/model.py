"""What the orbit search needs of a model of radial velocities."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from nestcep.model import Model, NamedPriors, Precision, Target
from nestcep.orbits.kepler import orbit_velocities
from nestcep.orbits.orbit import ORBIT_SIZE, Orbit
from nestcep.priors import Prior


class OrbitModel(ABC):
    """`values` = Σ K [cos(ν + ω) + e cos ω] + noise, at times `time` (rows,) that count from the `epoch`.

    Points (n, ndim) hold the `noise_size` parameters of the noise, and then five for each of the `orbits`.
    """

    def __init__(
        self, time: np.ndarray, values: np.ndarray, noise: Mapping[str, Prior], orbits: list[Orbit], epoch: float = 0
    ) -> None:
        self.time, self.values, self.orbits, self.epoch = time, values, orbits, epoch
        self.noise_size, self.baseline = len(noise), float(np.ptp(time))
        self.priors = dict(noise) | {name: prior for orbit in orbits for name, prior in orbit.priors.items()}
        self.prior, self._own_priors = NamedPriors(self.priors), [NamedPriors(orbit.priors) for orbit in orbits]
        self.ndim, self.names = len(self.prior.names), self.prior.names

    @abstractmethod
    def __call__(self, points: np.ndarray) -> np.ndarray:
        """ln L (n,), with any linear terms integrated out."""

    @abstractmethod
    def precision(self, point: np.ndarray) -> Precision:
        """The inverse covariance of the noise and those linear terms, at one point (1, ndim)."""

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
            own = self._own_priors[index]
            given = own.given(own.from_normal(z[:, self.columns(index)]))
            elements[:, place] = self.orbits[index].elements(given, self.epoch)
        return elements

    def residuals(self, elements: np.ndarray) -> np.ndarray:
        """The velocities less some orbits, (n, rows)."""
        return self.values - orbit_velocities(self.time, elements)

    def velocities(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The star's motion (n, times), at days from the epoch."""
        return orbit_velocities(time, self.elements(points))
