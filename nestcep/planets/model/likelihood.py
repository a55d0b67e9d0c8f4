"""v(t) = linear terms + Σ K [cos(ν + ω) + e cos ω] + noise, with the linear terms integrated out."""

import numpy as np
from scipy.special import betaln

from nestcep.model import Precision
from nestcep.numerics.weights import LOG_2PI
from nestcep.orbits import Orbit, OrbitModel, Setting, student_trust
from nestcep.planets.model.noise import Noise


class Likelihood(OrbitModel):
    """For the full likelihood, the points hold the linear terms too, after the other parameters."""

    def __init__(self, noise: Noise, orbits: list[Orbit]) -> None:
        super().__init__(noise.rows, noise.sampled, orbits, noise.epoch)
        self.noise, self.names = noise, self.names + tuple(noise.linear)

    def full(self, points: np.ndarray) -> np.ndarray:
        return self.evaluate(points, points[:, self.ndim :] - self.noise.origin, draw=False)

    def draw(self, points: np.ndarray, normal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_ratios, (low, high) = self.evaluate(points, linear := normal.copy(), draw=True), self.rows.limits
        return linear + self.noise.origin, np.where(
            ((linear >= low) & (linear <= high)).all(axis=1), log_ratios, -np.inf
        )

    def unexplained(self, points: np.ndarray) -> np.ndarray:
        """The velocities less the planets and the linear terms, (n, rows)."""
        linear = points[:, self.ndim :] - self.noise.origin
        return self.values - self.velocities(points, self.time) - linear @ self.rows.design

    def leave_one_out(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual from what the other rows predict of it, and the squared scale of that; both (n, rows)."""
        residuals, settings = self.unexplained(points), self.settings(points)
        variances = np.array([self.white_variances(own) for own in settings])
        for point, hyper in enumerate(settings[:, Setting.PROCESS : Setting.JITTERS] if self.process else ()):
            pulled, precisions = self.process.leave_one_out(self.time, hyper, variances[point], residuals[point])
            residuals[point], variances[point] = pulled / precisions, 1 / precisions
        return residuals, variances

    def typical_precision(self, point: np.ndarray) -> Precision:
        """At one posterior point (1, ndim), with the rows that are wild there weighed down."""
        settings = self.settings(point)[0]
        if np.isinf(nu := settings[Setting.DEGREES]):
            return self.precision(settings)
        left = self.unexplained(np.hstack([point, self.draw(point, np.zeros((1, len(self.noise.linear))))[0]]))[0]
        return self.precision(settings, student_trust(nu, left**2 / self.white_variances(settings)))

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        """ln p(row | the other rows), in order of time (Bürkner, Gabry & Vehtari 2021 for correlated noise)."""
        (residuals, variances), nu = self.leave_one_out(points), self.settings(points)[:, [Setting.DEGREES]]
        if np.isinf(nu).all():
            return -(np.log(variances) + residuals**2 / variances + LOG_2PI) / 2
        return -((nu + 1) * np.log1p(residuals**2 / (nu * variances)) + np.log(nu * variances)) / 2 - betaln(
            nu / 2, 0.5
        )

    def predict(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The planets' velocities at any times, (n, times)."""
        return self.velocities(points, np.asarray(time, float) - self.noise.epoch)
