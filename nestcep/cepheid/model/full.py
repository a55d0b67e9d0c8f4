"""The model's equations, with every parameter given: the curves, and the full likelihood."""

from collections.abc import Mapping

import numpy as np

from nestcep.cepheid.curves.bases import CURVES
from nestcep.cepheid.data.physics import angular_gain
from nestcep.cepheid.data.rows import Rows
from nestcep.cepheid.model.binary import ORBIT, orbit_velocity
from nestcep.cepheid.model.setup import Setup
from nestcep.numerics.weights import LOG_2PI

Parameters = Mapping[str, np.ndarray]
Values = np.ndarray | float
# The full likelihood takes about BATCH_CELLS (points × rows) at a time, to stay in the cache, but no fewer than
# FEWEST_POINTS points, to hide Python's overhead.
BATCH_CELLS, FEWEST_POINTS = 60_000, 8


def offset_names(rows: Rows) -> tuple[str, ...]:
    return tuple(f"offset_{rows.kind}_{source}" for source in rows.sources[: len(rows.offset_sd)])


def gain(setup: Setup, parameters: Parameters) -> np.ndarray:
    """The change of angular diameter in mas per km/s of ∫v dθ, at each distance and projection factor."""
    projection = parameters.get("p", setup.data.physics.projection)
    return angular_gain(setup.data.ephemeris.period, projection, parameters["distance_statistical"])


def log_parallax_likelihood(setup: Setup, parameters: Parameters) -> Values:
    parallax, error = setup.data.star.options.parallax, setup.data.star.options.parallax_error
    if parallax is None or error is None:
        return 0.0
    return -0.5 * (((1000 / parameters["distance_statistical"] - parallax) / error) ** 2 + LOG_2PI) - np.log(error)


def log_normal(squares: Values, scale: Values, count: int, log_errors: Values) -> np.ndarray:
    """ln L of `count` rows with this χ² and Σ ln error, once their errors are multiplied by `scale`."""
    return -squares / (2 * scale**2) - count * (np.log(scale) + LOG_2PI / 2) - log_errors


class Curves:
    """The curves of n sets of `parameters`, each (n,), by name. Methods return (n, angles)."""

    def __init__(self, setup: Setup, parameters: Parameters) -> None:
        self.setup, self.parameters = setup, parameters
        self.basis = setup.expansion.basis
        self.coefficients = {
            kind: np.column_stack([parameters[name] for name in self.basis.names(kind, most) if name in parameters])
            for kind, most in setup.expansion.highest_orders.items()
        }

    def _column(self, name: str) -> np.ndarray:
        return self.parameters[name][:, None]

    def integral(self, theta: np.ndarray) -> np.ndarray:
        """∫v dθ at θ + 2πδ, in km/s."""
        shifted = theta + 2 * np.pi * self._column("phase_shift")
        return self.basis.curves(self.coefficients["velocity"], shifted, integral=True)

    def predict(self, kind: str, theta: np.ndarray, light_theta: np.ndarray | None = None) -> np.ndarray:
        """A kind of row at angles (angles,) or (n, angles), without offsets or orbit. NaN where φ ≤ 0."""
        if kind in CURVES:
            return self._column(f"mean_{kind}") + self.basis.curves(self.coefficients[kind], np.atleast_2d(theta))
        constant, per_light, per_size = self.setup.data.rows[kind].terms or (0, 0, 0)
        diameter = self._column("phi0") + gain(self.setup, self.parameters)[:, None] * self.integral(theta)
        prediction = constant + per_size * np.log10(np.where(diameter > 0, diameter, np.nan))
        if per_light:
            prediction += per_light * self.predict("light", theta if light_theta is None else light_theta)
        return prediction

    def angles(self, kind: str, curve: str | None = None) -> np.ndarray:
        """θ of a kind of row, with the phase correction, on its own curve or else the velocity curve."""
        if "phase_rate" not in self.parameters:
            return self.setup.data.theta[kind]
        terms = self.setup.expansion.phase_terms[kind, curve or (kind if kind in CURVES else "velocity")]
        correction = np.column_stack([self.parameters["phase_rate"], self.parameters["phase_curvature"]])
        angles = 2 * np.pi * correction @ terms.T
        angles += self.setup.data.theta[kind]
        return angles

    def corrected(self, kind: str) -> np.ndarray:
        """The rows' values without their offsets, or the orbit."""
        rows = self.setup.data.rows[kind]
        values = rows.series.value[None, :]
        if names := offset_names(rows):
            values = values - np.column_stack([self.parameters[name] for name in names]).take(rows.source_index, 1)
        if kind == "velocity" and ORBIT[0] in self.parameters:
            values = values - orbit_velocity(rows.series.time, self.parameters)
        return values

    def residuals(self, kind: str) -> np.ndarray:
        light_theta = self.angles(kind, "light") if kind == "colour" else None
        return self.corrected(kind) - self.predict(kind, self.angles(kind), light_theta)

    def misfit(self, kind: str) -> np.ndarray:
        """χ² (n,) with the errors unscaled; inf where φ ≤ 0."""
        residuals = self.residuals(kind)
        squares = np.square(residuals, out=residuals) @ self.setup.data.rows[kind].weights
        return np.where(np.isnan(squares), np.inf, squares)

    def pointwise(self, kind: str) -> np.ndarray:
        """ln L of each row."""
        error = self.setup.data.rows[kind].series.error
        log_l = log_normal(np.square(self.residuals(kind) / error), self._column(f"sigma_{kind}"), 1, np.log(error))
        return np.where(np.isnan(log_l), -np.inf, log_l)

    def log_likelihood(self, kind: str) -> np.ndarray:
        """ln L (n,) of all of a kind's rows."""
        rows = self.setup.data.rows[kind]
        return log_normal(self.misfit(kind), self.parameters[f"sigma_{kind}"], len(rows.series), rows.log_errors)


class FullLikelihood:
    """Functions of points (n, len(names)) that hold every parameter."""

    def __init__(self, setup: Setup, names: tuple[str, ...]) -> None:
        self.setup, self.names = setup, names
        self.step = max(BATCH_CELLS // max(len(rows.series) for rows in setup.data.rows.values()), FEWEST_POINTS)

    def _curves(self, points: np.ndarray) -> Curves:
        return Curves(self.setup, dict(zip(self.names, points.T, strict=True)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        totals = []
        for first in range(0, len(points), self.step):
            curves = self._curves(points[first : first + self.step])
            total = sum(map(curves.log_likelihood, self.setup.data.rows))
            totals.append(total + log_parallax_likelihood(self.setup, curves.parameters))
        return np.concatenate(totals)

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        """ln L (n, rows): velocities, V, colour, diameters, then the parallax, for those that there are."""
        curves = self._curves(points)
        parallax = log_parallax_likelihood(self.setup, curves.parameters)
        columns = [curves.pointwise(kind) for kind in self.setup.data.rows]
        return np.column_stack([*columns, parallax] if np.ndim(parallax) else columns)
