"""The likelihood with every linear parameter integrated out.

Given the distance, φ₀, the phases and the scales, the model is linear in the V curve, the means and the offsets.
It is linear in the velocity curve too once ln φ is expanded about a quick fit of that curve.
"""

import numpy as np

from nestcep.cepheid.curves.bases import CURVES
from nestcep.cepheid.kernel.inputs import CurveRows, SizeRows
from nestcep.cepheid.kernel.lanes import from_lanes, to_lanes
from nestcep.cepheid.kernel.solve import collapse
from nestcep.cepheid.model.binary import ORBIT, orbit_velocity
from nestcep.cepheid.model.full import FullLikelihood, gain, log_normal, log_parallax_likelihood, offset_names
from nestcep.cepheid.model.setup import Setup
from nestcep.numerics.weights import log_standard_normal
from nestcep.priors import GPrior, Normal, Prior

# To read off the density of a pair of coefficients at zero, they are pinned there this much more tightly than
# the data hold them.
PIN = 1e8


def linear_priors(setup: Setup, orders: dict[str, int]) -> dict[str | tuple[str, ...], Prior]:
    """The priors of the linear parameters, in the order of the kernel's columns."""
    priors: dict[str | tuple[str, ...], Prior] = {f"mean_{kind}": setup.priors[f"mean_{kind}"] for kind in orders}
    for rows in setup.data.rows.values():
        priors |= {name: Normal(0, sd) for name, sd in zip(offset_names(rows), rows.offset_sd, strict=True)}
    for kind in reversed(orders):
        priors[setup.expansion.basis.names(kind, orders[kind])] = setup.expansion.fit(kind, orders[kind])[1]
    return priors


class CollapsedLikelihood:
    """Functions of points (n, len(names)), with ln φ expanded about the `velocity` coefficients."""

    def __init__(self, setup: Setup, orders: dict[str, int], names: tuple[str, ...], velocity: np.ndarray) -> None:
        self.setup, self.orders, self.names = setup, orders, names
        self.priors = linear_priors(setup, orders)
        self.linear = tuple(name for key in self.priors for name in ((key,) if isinstance(key, str) else key))
        self.full = FullLikelihood(setup, names + self.linear)
        self.index = {name: column for column, name in enumerate(self.linear)}
        self.blocks = {kind: self._columns(setup.expansion.basis.names(kind, order)) for kind, order in orders.items()}
        self.coefficient_priors = {kind: setup.expansion.fit(kind, order)[1] for kind, order in orders.items()}
        # The means and widths of the other linear parameters' priors.
        self.normals = np.array([p.resolve({}) for p in self.priors.values() if not isinstance(p, GPrior)]).T
        self.phases_vary = "phase_rate" in names
        self.curves = tuple(map(self._curve_rows, CURVES))
        self.sizes = self._size_rows(velocity)
        data, prior_rows = [self._fixed_design(kind) for kind in setup.data.rows], self._prior_rows()
        pseudo_data = [prior_rows[columns] for columns in self.blocks.values()]
        pseudo_data.append(prior_rows[: -2 * sum(orders.values())])  # the means and offsets
        self.constants = np.array([rows.T @ rows for rows in data + pseudo_data])
        self.velocity_design = data[0] if ORBIT[0] in names else None
        # Each constant matrix but the last is divided by the square of a scale, which also normalises its rows.
        self.scales = [names.index(f"sigma_{k}") for k in setup.data.rows] + [names.index(f"tau_{k}") for k in orders]
        self.counts = np.array([len(rows) for rows in data + pseudo_data[:-1]])
        self.log_constant = np.log(prior_rows.diagonal()).sum()
        self.log_constant += sum(log_normal(0.0, 1.0, len(r.series), r.log_errors) for r in setup.data.rows.values())

    @property
    def _table(self) -> np.ndarray | None:
        """None for harmonics, which the kernel sums by stretches."""
        return self.setup.expansion.basis.table(max(self.orders.values()))

    def _columns(self, names: tuple[str, ...]) -> list[int]:
        return [self.index[name] for name in names]

    def _offset_columns(self, kind: str) -> np.ndarray:
        """The column of each source's offset, or −1 for each source if there are no offsets."""
        rows = self.setup.data.rows[kind]
        return np.array(self._columns(offset_names(rows)) or [-1] * len(rows.sources))

    def _curve_rows(self, kind: str) -> CurveRows:
        """A curve's rows for the kernel. They are empty if there is no such curve, or if `_fixed_design` holds it."""
        if not (self.phases_vary and kind in self.orders):
            nothing = np.empty((0, 0), complex) if self._table is None else np.empty(0)
            return CurveRows(np.empty((0, 3)), nothing, nothing, np.empty(0, int), 0, 0, 0, 0)
        order, rows = self.orders[kind], self.setup.data.rows[kind]
        if self._table is None:
            timing, value, weight, source = self.setup.expansion.stretches[kind]
            value, weight = value[:, : order + 1].copy(), weight[:, : 2 * order + 1].copy()
        else:
            arrays = self.setup.expansion.timing(kind, kind), rows.series.value, rows.weights, rows.source_index
            timing, value, weight, source = (array[np.argsort(rows.source_index, kind="stable")] for array in arrays)
        place = self.index[f"mean_{kind}"], self.blocks[kind][0], order, list(self.setup.data.rows).index(kind)
        return CurveRows(timing, value, weight, self._offset_columns(kind)[source], *place)

    def _size_rows(self, velocity: np.ndarray) -> SizeRows:
        parts = []
        for factor, (kind, rows) in enumerate(self.setup.data.rows.items()):
            if rows.terms:
                (constant, per_light, per_size), series = rows.terms, rows.series
                timing = [self.setup.expansion.timing(kind, curve) for curve in CURVES]
                slopes = [np.full(len(series), slope) for slope in (per_light, per_size / np.log(10))]
                offsets, factors = self._offset_columns(kind)[rows.source_index], np.full(len(series), factor)
                parts.append([*timing, series.value - constant, rows.weights, *slopes, offsets, factors])
        arrays = [np.concatenate(column) for column in zip(*parts, strict=True)]
        by_source = np.lexsort((arrays[-2], arrays[-1]))
        arrays = [array[by_source] for array in arrays]
        return SizeRows._make([*arrays, self.index.get("mean_light", 0), self.orders.get("light", 0), velocity.copy()])

    def _fixed_design(self, kind: str) -> np.ndarray:
        """The rows' derivatives by the linear parameters, then their values, over their errors. What varies from
        point to point is left to the kernel."""
        rows, basis = self.setup.data.rows[kind], self.setup.expansion.basis
        design = np.zeros((len(rows.series), len(self.linear) + 1))
        design[:, self._columns(offset_names(rows))] = rows.offset_columns
        if rows.terms is None:
            design[:, self.index[f"mean_{kind}"]], design[:, -1] = 1, rows.series.value
            if not self.phases_vary:
                design[:, self.blocks[kind]] = basis.columns(self.setup.data.theta[kind], self.orders[kind])
        elif rows.terms[1]:
            design[:, self.index["mean_light"]] = rows.terms[1]
        return design / rows.series.error[:, None]

    def _prior_rows(self) -> np.ndarray:
        """The priors, with τ = 1, as rows of pseudo-data like those of `_fixed_design`."""
        size = len(self.linear)
        rows = np.zeros((size, size + 1))
        for kind, columns in self.blocks.items():
            rows[np.ix_(columns, columns)] = self.coefficient_priors[kind].root
        for column, (mean, sd) in enumerate(self.normals.T):
            rows[column, column], rows[column, -1] = 1 / sd, mean / sd
        return rows

    def _solve(
        self, points: np.ndarray, constants: np.ndarray, noise: np.ndarray | None = None, inverse: bool = False
    ) -> tuple[np.ndarray, ...]:
        """ln of the collapsed likelihood, ln |A|, and draws of the linear parameters if there is `noise` (or
        the noise of such draws, if `inverse`)."""
        given, scales = dict(zip(self.names, points.T, strict=True)), points[:, self.scales]
        factors = np.ones((len(points), len(constants)))
        factors[:, : len(self.scales)] = scales**-2
        nothing = last_row = orbit = np.empty((len(points), 0))
        if self.velocity_design is not None:
            series = self.setup.data.rows["velocity"].series
            orbit = orbit_velocity(series.time, given)
            last_row = -(orbit / series.error) @ self.velocity_design
            last_row[:, -1] = 2 * last_row[:, -1] + np.square(orbit / series.error).sum(axis=1)
            last_row *= factors[:, :1]
            orbit = orbit[:, np.argsort(self.setup.data.rows["velocity"].source_index, kind="stable")]
        phases = [given.get(name, np.zeros(len(points))) for name in ("phase_shift", "phase_rate", "phase_curvature")]
        geometry = np.column_stack([given["phi0"], gain(self.setup, given), *phases])
        lanes = [to_lanes(array) for array in (geometry, factors, last_row, orbit, nothing if noise is None else noise)]
        curves = (self.curves, None) if self._table is None else (None, (*self.curves, self._table))
        log_det, least = from_lanes(collapse(constants, *curves, self.sizes, *lanes, inverse), len(points)).T
        log_l = self.log_constant - np.log(scales) @ self.counts - (log_det + least) / 2
        return (log_l + log_parallax_likelihood(self.setup, given), log_det, from_lanes(lanes[-1], len(points)))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._solve(points, self.constants)[0]

    def draw(self, points: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear parameters from their conditional Gaussian g, and ln(L π / g) with the full likelihood L."""
        log_l, log_det, linear = self._solve(points, self.constants, noise)
        linear = np.where(np.isfinite(log_l)[:, None], linear, 0)
        return linear, self._log_ratio(points, linear, noise, log_l, log_det)

    def weigh(self, points: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """The ratio that `draw` gives, for any linear parameters."""
        log_l, log_det, noise = self._solve(points, self.constants, linear, inverse=True)
        return self._log_ratio(points, linear, noise, log_l, log_det)

    def _log_ratio(
        self, points: np.ndarray, linear: np.ndarray, noise: np.ndarray, log_l: np.ndarray, log_det: np.ndarray
    ) -> np.ndarray:
        given = dict(zip(self.names, points.T, strict=True))
        log_ratio = self.full(np.hstack([points, linear])) - log_standard_normal(noise) - log_det / 2
        means, widths = self.normals
        log_ratio += log_standard_normal((linear[:, : len(means)] - means) / widths) - np.log(widths).sum()
        for kind, columns in self.blocks.items():
            log_ratio += self.coefficient_priors[kind].log_density(linear[:, columns], given)
        return np.where(np.isfinite(log_l), log_ratio, -np.inf)

    def log_null_ratio(self, kind: str, points: np.ndarray) -> np.ndarray:
        """ln[p(0 | point, data) / π(0 | τ)] for a curve's top pair of coefficients.

        Given τ and a top pair of zero, the other coefficients have the prior of the order below. So the posterior mean
        of this ratio, times that order's prior of τ over this one's, is that order's evidence over this one's.
        """
        pair, precision = self.blocks[kind][-2:], PIN * self.setup.data.rows[kind].weights.sum()
        pins = np.zeros_like(self.constants[:1])
        pins[0, pair, pair] = precision
        log_pinned = self._solve(points, np.concatenate([self.constants, pins]))[0]
        log_posterior = log_pinned - self(points) + np.log(precision)
        given, order = dict(zip(self.names, points.T, strict=True)), self.orders[kind]
        tau = given[f"tau_{kind}"]
        below, own = (self.setup.scale_prior(kind, k).log_density(tau, given) for k in (order - 1, order))
        # The root is upper triangular, so its last two rows hold the pair's marginal precision.
        log_root = np.log(np.diag(self.coefficient_priors[kind].root)[-2:]).sum()
        return log_posterior + below - own - log_root + 2 * np.log(tau)
