"""v(t) = linear terms + Σ K [cos(ν + ω) + e cos ω] + noise, with the linear terms integrated out."""

from collections.abc import Mapping

import numpy as np

from nestcep.kepler import orbit_velocities
from nestcep.model.joint_prior import NamedPriors
from nestcep.model.linear import draw_gaussian, integrate_gaussian
from nestcep.model.model import Model
from nestcep.model.target import Target
from nestcep.numerics.weights import LOG_2PI
from nestcep.planets.noise import Noise
from nestcep.planets.orbits import Planet


class Likelihood:
    """Functions of points (n, ndim) that hold the noise's parameters, then five for each planet. For the full
    likelihood, the linear terms follow."""

    def __init__(self, noise: Noise, planets: list[Planet]) -> None:
        self.noise, self.planets = noise, planets
        self.priors = noise.priors | {name: prior for planet in planets for name, prior in planet.priors.items()}
        self.prior = NamedPriors(self.priors)
        self._own_priors = [NamedPriors(planet.priors) for planet in planets]
        self.ndim, self.names = len(self.prior.names), self.prior.names + tuple(noise.linear)
        self.log_constant = -len(noise.time) * LOG_2PI / 2

    def target(self) -> Target:
        """For a search that stands in for that of a dearer model, whose budget these calls do not count against."""
        return Target(Model("stand-in", self.priors, self, vectorized=True))

    def given(self, points: np.ndarray) -> Mapping[str, np.ndarray]:
        return dict(zip(self.names, points.T, strict=False))

    def columns(self, planet: int) -> slice:
        first = len(self.noise.priors) + 5 * planet
        return slice(first, first + 5)

    def elements(self, points: np.ndarray) -> np.ndarray:
        """Each planet's `Planet.elements`, (n, planets, 5)."""
        given, elements = self.given(points), np.empty((len(points), len(self.planets), 5))
        for index, planet in enumerate(self.planets):
            elements[:, index] = planet.elements(given, self.noise.epoch)
        return elements

    def elements_at(self, z: np.ndarray, planets: list[int]) -> np.ndarray:
        """The same for some planets only, from z."""
        elements = np.empty((len(z), len(planets), 5))
        for place, index in enumerate(planets):
            own = self._own_priors[index]
            elements[:, place] = self.planets[index].elements(
                own.given(own.from_normal(z[:, self.columns(index)])), self.noise.epoch
            )
        return elements

    def residuals(self, elements: np.ndarray) -> np.ndarray:
        """The velocities less some planets, (n, rows)."""
        return self.noise.values - orbit_velocities(self.noise.time, np.ascontiguousarray(elements))

    def velocities(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The star's motion (n, times), at days from the epoch."""
        return orbit_velocities(time, self.elements(points))

    def _grams(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        noise, step = self.noise, max(100_000 // len(self.noise.time), 8)  # parts that stay in the cache
        parts = [
            noise.grams(self.given(part), noise.values - self.velocities(part, noise.time))
            for part in np.split(points, range(step, len(points), step))
        ]
        grams, log_dets = (np.concatenate(part) for part in zip(*parts, strict=True))
        return grams, self.log_constant - log_dets / 2

    def __call__(self, points: np.ndarray) -> np.ndarray:
        (grams, log_norm), (prior, log_height) = (
            self._grams(points),
            self.noise.linear_prior(self.given(points)),
        )
        return log_norm + log_height + integrate_gaussian(grams + prior)[0]

    def _full(self, grams: np.ndarray, log_norm: np.ndarray, linear: np.ndarray) -> np.ndarray:
        signed = np.column_stack([linear - self.noise.origin, -np.ones(len(linear))])
        return log_norm - np.einsum("ni,nij,nj->n", signed, grams, signed) / 2

    def full(self, points: np.ndarray) -> np.ndarray:
        return self._full(*self._grams(points), points[:, self.ndim :])

    def draw(self, points: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (grams, log_norm), given = self._grams(points), self.given(points)
        linear, log_g = draw_gaussian(integrate_gaussian(grams + self.noise.linear_prior(given)[0])[1], normal)
        linear += self.noise.origin
        log_prior = sum(
            prior.log_density(x, given) for prior, x in zip(self.noise.linear.values(), linear.T, strict=True)
        )
        return linear, self._full(grams, log_norm, linear) + log_prior - log_g

    def unexplained(self, points: np.ndarray) -> np.ndarray:
        """The velocities less the planets and the linear terms, (n, rows)."""
        noise, linear = self.noise, points[:, self.ndim :] - self.noise.origin
        return noise.values - self.velocities(points, noise.time) - linear @ noise.design.T

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        """ln p(row | the other rows), in order of time (Bürkner, Gabry & Vehtari 2021 for correlated noise)."""
        residuals, given = self.unexplained(points), self.given(points)
        precisions = 1 / self.noise.white_variances(given)
        if self.noise.gp is not None:
            for point in range(len(points)):
                inverse = np.linalg.inv(self.noise.covariance(given, point))
                residuals[point], precisions[point] = (
                    inverse @ residuals[point] / np.diag(inverse),
                    np.diag(inverse),
                )
        return (np.log(precisions) - precisions * residuals**2 - LOG_2PI) / 2

    def predict(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The planets' velocities at any times, (n, times)."""
        return self.velocities(points, np.asarray(time, float) - self.noise.epoch)
