"""The likelihood with every linear parameter integrated out.

Given the distance, φ₀, δ and the scales, the model is linear in the V curve, the means and the offsets. It is
linear in the velocity curve and the phase correction once it is expanded about a quick fit.
"""

import numpy as np

from nestcep import harmonics
from nestcep.cepheid.binary import ORBIT, orbit_velocity
from nestcep.cepheid.full import FullLikelihood, gain, log_parallax_likelihood, offset_names
from nestcep.cepheid.kernel import collapse, from_lanes, to_lanes
from nestcep.cepheid.problem import LETTERS, Problem
from nestcep.cepheid.smooth import Smooth
from nestcep.priors import GPrior, Normal, Prior
from nestcep.weights import LOG_2PI, log_standard_normal

# To read off the density of a pair of coefficients at zero, they are pinned there this much more tightly than
# the data hold them.
PIN = 1e6


def linear_priors(problem: Problem, orders: dict[str, int]) -> dict[str | tuple[str, ...], Prior]:
    """The priors of the linear parameters. Those that the size rows depend on come last, as the kernel needs."""
    priors: dict[str | tuple[str, ...], Prior] = {"mean_velocity": problem.priors["mean_velocity"]}
    for rows in problem.rows.values():
        priors |= {name: Normal(0, sd) for name, sd in zip(offset_names(rows), rows.offset_sd, strict=True)}
    priors |= {
        n: problem.priors[n] for n in ("phase_rate", "phase_curvature", "mean_light") if n in problem.priors
    }
    for kind in reversed(orders):
        priors[harmonics.names(LETTERS[kind], orders[kind])] = problem.curve(kind, orders[kind])[1]
    return priors


class CollapsedLikelihood:
    """Functions of points (n, len(names)). `fits` holds the quick fit of each kind of row at these `orders`."""

    def __init__(
        self, problem: Problem, orders: dict[str, int], names: tuple[str, ...], fits: dict[str, Smooth]
    ) -> None:
        self.problem, self.orders, self.names = problem, orders, names
        self.priors = priors = linear_priors(problem, orders)
        self.roots = {kind: problem.curve(kind, order)[1].root for kind, order in orders.items()}
        self.linear = tuple(name for key in priors for name in ((key,) if isinstance(key, str) else key))
        self.full = FullLikelihood(problem, names + self.linear)
        self.index = {name: column for column, name in enumerate(self.linear)}
        self.blocks = {
            kind: self._columns(harmonics.names(LETTERS[kind], order)) for kind, order in orders.items()
        }
        self.origin = np.zeros(len(self.linear))
        for kind, fit in fits.items():
            self.origin[self._columns(offset_names(problem.rows[kind]))] = fit.offsets
            if kind in orders:
                self.origin[self.blocks[kind]], self.origin[self.index[f"mean_{kind}"]] = fit.shape, fit.mean
        designs = {kind: self._design(kind, fits[kind]) for kind in problem.rows}
        self._set_size_rows(designs)
        prior_rows = self._prior_rows(priors)
        weighted = [design / problem.rows[kind].series.error[:, None] for kind, design in designs.items()]
        self.constants = np.array([rows.T @ rows for rows in weighted + prior_rows])
        self.velocity_design = weighted[0] if ORBIT[0] in names else None
        # Each constant matrix is divided by the square of a scale, which also normalises this many rows.
        self.scales = [names.index(f"sigma_{k}") for k in problem.rows] + [
            names.index(f"tau_{k}") for k in orders
        ]
        self.counts = np.array([len(rows) for rows in weighted + prior_rows[:-1]])
        self.log_prior_constant = sum(
            np.linalg.slogdet(rows[:, :-1][:, rows[:, :-1].any(axis=0)])[1] for rows in prior_rows
        )
        self.log_data_constant = -sum(
            (np.log(r.series.error) + LOG_2PI / 2).sum() for r in problem.rows.values()
        )

    def _columns(self, names: tuple[str, ...]) -> list[int]:
        return [self.index[name] for name in names]

    def _design(self, kind: str, fit: Smooth) -> np.ndarray:
        """The rows' derivatives by the linear parameters, then their residuals, both without the size term."""
        rows, theta = self.problem.rows[kind], self.problem.theta[kind]
        design = np.zeros((len(theta), len(self.linear) + 1))
        constant, factor, curve = (*rows.terms[:2], "light") if rows.terms else (0.0, 1.0, kind)
        if factor:
            design[:, self.blocks[curve]] = factor * harmonics.columns(theta, self.orders[curve])
            design[:, self.index[f"mean_{curve}"]] = factor
        design[:, self._columns(offset_names(rows))] = rows.offset_columns
        if "phase_rate" in self.index:
            powers = self.problem.decades(kind)[:, None] ** [1, 2]
            design[:, self._columns(("phase_rate", "phase_curvature"))] = (
                2 * np.pi * fit.slope[:, None] * powers
            )
        design[:, -1] = rows.series.value - constant - design[:, :-1] @ self.origin
        return design

    def _set_size_rows(self, designs: dict[str, np.ndarray]) -> None:
        """Take the residuals of the size rows out of `designs`: they vary from point to point."""
        rows, kinds, theta, fixed = [], [], [], []
        for index, (kind, these) in enumerate(self.problem.rows.items()):
            if these.terms:
                ones = np.ones(len(these.series))
                rows.append(
                    np.column_stack(
                        [designs[kind][:, -1], ones * these.terms[2] / np.log(10), these.series.error**-2]
                    )
                )
                kinds.append(np.full(len(ones), index))
                theta.append(self.problem.theta[kind])
                fixed.append(designs[kind][:, : self.blocks["velocity"][0]])
                designs[kind][:, -1] = 0
        order, design = self.orders["velocity"], np.vstack(fixed)
        integral = (
            harmonics.columns(np.concatenate(theta), order) @ harmonics.differentiate(np.eye(2 * order), -1).T
        )
        used = np.ascontiguousarray(design.T[np.cumsum(design.any(axis=0)) > 0])
        self.size_rows = (
            np.vstack(rows),
            np.concatenate(kinds),
            integral,
            used,
            self.origin[self.blocks["velocity"]],
        )

    def _prior_rows(self, priors: dict[str | tuple[str, ...], Prior]) -> list[np.ndarray]:
        """Each g-prior at τ = 1, then all the normal priors, as rows of pseudo-data like those of `_design`."""
        blocks = []
        for kind, columns in self.blocks.items():
            blocks.append(np.zeros((len(columns), len(self.linear) + 1)))
            blocks[-1][:, columns] = self.roots[kind]
        normals = {name: prior.resolve({}) for name, prior in priors.items() if not isinstance(prior, GPrior)}
        blocks.append(np.zeros((len(normals), len(self.linear) + 1)))
        for row, (name, (mean, sd)) in zip(blocks[-1], normals.items(), strict=True):
            row[self.index[str(name)]], row[-1] = 1 / sd, mean / sd
        for rows in blocks:
            rows[:, -1] -= rows[:, :-1] @ self.origin
        return blocks

    def _solve(
        self, points: np.ndarray, constants: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """ln of the collapsed likelihood, ln |A|, and draws of Δ if there is `noise`."""
        given, scales = dict(zip(self.names, points.T, strict=True)), points[:, self.scales]
        factors = np.ones((len(points), len(constants)))
        factors[:, : len(self.scales)] = scales**-2
        nothing = last_row = np.empty((len(points), 0))
        if self.velocity_design is not None:
            series = self.problem.rows["velocity"].series
            orbit = orbit_velocity(series.time, given) / series.error
            last_row = -orbit @ self.velocity_design
            last_row[:, -1] = 2 * last_row[:, -1] + np.square(orbit).sum(axis=1)
            last_row *= factors[:, :1]
        geometry = np.column_stack(
            [given["phi0"], gain(self.problem, given), 2 * np.pi * given["phase_shift"]]
        )
        draws = to_lanes(nothing if noise is None else noise)
        result = collapse(
            constants, to_lanes(factors), to_lanes(last_row), to_lanes(geometry), *self.size_rows, draws
        )
        log_det, least = from_lanes(result, len(points)).T
        log_l = (
            self.log_data_constant
            + self.log_prior_constant
            - np.log(scales) @ self.counts
            - (log_det + least) / 2
        )
        return log_l + log_parallax_likelihood(self.problem, given), log_det, from_lanes(draws, len(points))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._solve(points, self.constants)[0]

    def draw(self, points: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear parameters from their conditional Gaussian g, and ln(L π / g) with the full likelihood L."""
        log_l, log_det, steps = self._solve(points, self.constants, noise)
        possible = np.isfinite(log_l)
        linear = self.origin + np.where(possible[:, None], steps, 0)
        given = dict(zip(self.names + self.linear, np.hstack([points, linear]).T, strict=True))
        log_ratio = self.full(np.hstack([points, linear])) - log_standard_normal(noise) - log_det / 2
        for key, prior in self.priors.items():
            log_ratio += prior.log_density(
                given[key] if isinstance(key, str) else linear[:, self._columns(key)], given
            )
        return linear, np.where(possible, log_ratio, -np.inf)

    def log_null_ratio(self, kind: str, points: np.ndarray) -> np.ndarray:
        """ln[p(0 | point, data) / π(0 | τ)] for a curve's top pair of coefficients.

        Under the g-prior, the other coefficients given a top pair of zero have the prior of the order below. So
        the posterior mean of this ratio is that order's evidence over this one's.
        """
        pair = self.blocks[kind][-2:]
        pins = np.zeros((2, len(self.linear) + 1))
        pins[[0, 1], pair] = np.sqrt(PIN * self.constants[list(self.problem.rows).index(kind), pair, pair])
        pins[:, -1] = -pins[:, :-1] @ self.origin
        pinned = self._solve(points, np.concatenate([self.constants, [pins.T @ pins]]))[0]
        log_posterior = pinned - self(points) + np.log(pins[[0, 1], pair]).sum()
        # The root is upper triangular, so its last two rows hold the pair's marginal precision.
        root = self.roots[kind]
        return (
            log_posterior
            - np.log(np.diag(root)[-2:]).sum()
            + 2 * np.log(points[:, self.names.index(f"tau_{kind}")])
        )
