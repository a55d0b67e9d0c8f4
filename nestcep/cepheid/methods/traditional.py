"""The traditional analysis: fit the velocities, integrate them, and regress angular diameter on displacement.

It takes the fitted curves to be exact, and allows no phase shift (see Barnes et al. 2005, ApJ 631, 572).
"""

from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.curves.smooth import Smooth, fit_curve, fit_sizes
from nestcep.cepheid.data.physics import angular_gain, radius
from nestcep.cepheid.model.distance_priors import FAR_LIMIT
from nestcep.cepheid.model.expansion import BASIC_MAX_ORDER
from nestcep.cepheid.model.full import offset_names
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.models import model_labels, model_name
from nestcep.comparison import Settings, VisitComparison
from nestcep.model import Samples
from nestcep.results import SAMPLES, UNCHECKED, ModelFit

# The slope must be this many times its error to give a distance.
DETECTION = 3.0
# An order needs this many rows. With few rows to spare, BIC would run away to a curve through them all.
ROWS_PER_ORDER = 5


@dataclass(frozen=True)
class Line:
    """y = level + slope · x, and the `covariance` (2, 2) of the two."""

    level: float
    slope: float
    covariance: np.ndarray

    @property
    def relative_error(self) -> float:
        return float(np.sqrt(self.covariance[1, 1]) / self.slope)


def regress(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> dict[str, Line]:
    """The least-squares line of y on x, and the bisector of it and that of x on y, with the errors of Isobe et al.
    (1990, ApJ 364, 104): each is the sum in quadrature of the points' pulls."""
    weights = weights / weights.sum()
    dx, dy = x - weights @ x, y - weights @ y
    direct, inverse = (weights @ (dx * dy)) / (weights @ dx**2), (weights @ dy**2) / (weights @ (dx * dy))
    on_direct = weights * dx * (dy - direct * dx) / (weights @ dx**2)
    on_inverse = weights * dy * (dy - inverse * dx) / (weights @ (dx * dy))
    middle = np.tan((np.arctan(direct) + np.arctan(inverse)) / 2)
    on_middle = (1 + middle**2) / 2 * (on_direct / (1 + direct**2) + on_inverse / (1 + inverse**2))
    lines = {}
    for name, slope, on_slope in ("least_squares", direct, on_direct), ("bisector", middle, on_middle):
        pulls = np.array([weights * (dy - slope * dx) - (weights @ x) * on_slope, on_slope])
        lines[name] = Line(float(weights @ (y - slope * x)), float(slope), pulls @ pulls.T)
    return lines


def _best_curve(setup: Setup, kind: str, orbit: np.ndarray | float) -> Smooth:
    """Least squares, at the order with the lowest BIC."""
    rows, most = setup.data.rows[kind], min(setup.expansion.highest_orders[kind], BASIC_MAX_ORDER)
    if kind == "velocity":
        rows = rows.with_values(rows.series.value - orbit)
    count = len(rows.series)
    orders = range(1, max(min(most, count // ROWS_PER_ORDER), 1) + 1)

    def bic(fit: Smooth) -> float:
        return count * np.log(np.square(fit.residuals / rows.series.error).sum()) + len(fit.shape) * np.log(count)

    fits = (fit_curve(rows, setup.data.theta[kind], order, (0.0,), setup.expansion.basis) for order in orders)
    return min(fits, key=bic)


class Traditional:
    """`lines` holds both regressions of the diameter (mas) on the displacement (R☉), once any `orbit` is taken
    from the velocities."""

    def __init__(self, setup: Setup, orbit: np.ndarray | float = 0.0) -> None:
        self.setup = setup
        curves = {kind: _best_curve(setup, kind, orbit) for kind in setup.expansion.highest_orders}
        self.orders = {kind: len(fit.shape) // 2 for kind, fit in curves.items()}
        self.fits = fit_sizes(setup.data.rows, setup.data.theta, curves)
        self.scales = {
            kind: float(np.sqrt(np.mean(np.square(fit.residuals / setup.data.rows[kind].series.error))))
            for kind, fit in self.fits.items()
        }
        self.lines = regress(*np.hstack([self._points(kind) for kind, rows in setup.data.rows.items() if rows.terms]))

    def _points(self, kind: str) -> np.ndarray:
        """Displacements, diameters and weights, (3, rows)."""
        setup, rows, fit = self.setup, self.setup.data.rows[kind], self.fits[kind]
        per_size = (rows.terms or (0, 0, 1))[2]
        # What is left of each row without its offset and the V curve.
        sizes = fit.mean + fit.design[:, :2] @ fit.shape + fit.residuals
        per_integral = radius(angular_gain(setup.data.ephemeris.period, setup.data.physics.projection, 1.0), 1.0)
        displacement = per_integral * self.fits["velocity"].curve(setup.data.theta[kind], -1)
        weights = (rows.series.error * self.scales[kind] / per_size) ** -2
        # A wild row has almost no weight, but could overflow. So each is kept within a factor of 10 of the mean.
        sizes = fit.mean + (sizes - fit.mean).clip(-abs(per_size), abs(per_size))
        return np.array([displacement, 10 ** (sizes / per_size), weights])

    @property
    def is_detected(self) -> bool:
        return 0 < self.lines["least_squares"].relative_error < 1 / DETECTION

    def distances(self) -> dict[str, dict[str, float] | None]:
        """In pc, with their errors; None if the diameter does not follow the displacement."""
        found = {name: float(1 / radius(line.slope, 1.0)) for name, line in self.lines.items()}
        return {
            name: {"distance": s, "distance_err": s * self.lines[name].relative_error} if self.is_detected else None
            for name, s in found.items()
        }

    def result(self, settings: Settings) -> VisitComparison:
        """The bisector as a result of one model, whose samples follow the line's errors."""
        setup, line, rng = self.setup, self.lines["bisector"], settings.rng("bisector")
        level, slope = rng.multivariate_normal([line.level, line.slope], line.covariance, SAMPLES, method="svd").T
        columns = {"distance_statistical": 1 / np.maximum(radius(slope, 1.0), 1 / FAR_LIMIT), "phi0": np.abs(level)}
        fixed = {"phase_shift": 0.0} | {f"sigma_{kind}": scale for kind, scale in self.scales.items()}
        for kind, fit in self.fits.items():
            fixed |= dict(zip(offset_names(setup.data.rows[kind]), fit.offsets, strict=True))
        for kind, order in self.orders.items():
            fit = self.fits[kind]
            fixed |= dict(zip(setup.expansion.basis.names(kind, order), fit.shape, strict=True))
            error = self.scales[kind] * np.sqrt(fit.posterior.covariance[2 * order, 2 * order])
            columns[f"mean_{kind}"] = rng.normal(fit.mean, error, SAMPLES)
        columns |= {name: np.full(SAMPLES, value) for name, value in fixed.items()}
        samples = Samples(list(columns), np.column_stack(list(columns.values())))
        name, labels = model_name(setup, self.orders), model_labels(setup, self.orders)
        only = ModelFit(name=name, labels=labels, verdict=UNCHECKED, samples=samples)
        return VisitComparison.of({name: only}, {name: 1.0}, settings, visits=np.ones((1, 1)))
