"""v(t) = linear terms + Σ K [cos(ν + ω) + e cos ω] + noise, with the linear terms integrated out."""

import numpy as np

from nestcep.model import LinearGaussian, Precision
from nestcep.numerics.weights import LOG_2PI
from nestcep.orbits import Orbit, OrbitModel
from nestcep.planets.model.noise import Noise

# Points are taken in parts of about this many numbers, which stay in the cache.
BLOCK = 100_000


class Likelihood(OrbitModel):
    """For the full likelihood, the points hold the linear terms too, after the other parameters."""

    def __init__(self, noise: Noise, orbits: list[Orbit]) -> None:
        super().__init__(noise.time, noise.values, noise.priors, orbits, noise.epoch)
        self.noise, self.names = noise, self.names + tuple(noise.linear)

    def precision(self, point: np.ndarray) -> Precision:
        return self.noise.precision(self.given(point))

    def _grams(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        noise, step = self.noise, max(BLOCK // len(self.time), 8)
        parts = [
            noise.grams(self.given(part), noise.values - self.velocities(part, noise.time))
            for part in np.split(points, range(step, len(points), step))
        ]
        grams, log_dets = (np.concatenate(part) for part in zip(*parts, strict=True))
        return grams, -(len(self.time) * LOG_2PI + log_dets) / 2

    def __call__(self, points: np.ndarray) -> np.ndarray:
        means, widths, log_flat = self.noise.linear_priors(self.given(points))
        return LinearGaussian.from_gram(*self._grams(points), means, widths).log_evidence + log_flat

    def _full(self, grams: np.ndarray, log_norm: np.ndarray, linear: np.ndarray) -> np.ndarray:
        signed = np.column_stack([linear - self.noise.origin, -np.ones(len(linear))])
        return log_norm - np.einsum("ni,nij,nj->n", signed, grams, signed) / 2

    def full(self, points: np.ndarray) -> np.ndarray:
        return self._full(*self._grams(points), points[:, self.ndim :])

    def draw(self, points: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (grams, log_norm), given = self._grams(points), self.given(points)
        linear, log_g = LinearGaussian.from_gram(grams, log_norm, *self.noise.linear_priors(given)[:2]).draw(normal)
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
                residuals[point], precisions[point] = (inverse @ residuals[point] / np.diag(inverse), np.diag(inverse))
        return (np.log(precisions) - precisions * residuals**2 - LOG_2PI) / 2

    def predict(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The planets' velocities at any times, (n, times)."""
        return self.velocities(points, np.asarray(time, float) - self.noise.epoch)
