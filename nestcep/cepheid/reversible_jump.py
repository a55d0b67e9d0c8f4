"""Markov chains that jump between orders (Green 1995, Biometrika 82, 711; Barnes et al. 2003, ApJ 592, 539).

A sweep draws the scales and then the coefficients from their conditionals, moves the other parameters by
Metropolis-Hastings, and tries a jump. The last two bring new coefficients from their conditional Gaussian g, so
every step is accepted on L π / g with the full likelihood, and the linearised one only ever proposes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.collapsed import CollapsedLikelihood
from nestcep.cepheid.full import Curves
from nestcep.cepheid.models import collapsed_likelihood, collapsed_model, sampled_priors
from nestcep.cepheid.problem import Problem
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import Mixture
from nestcep.model.joint_prior import NamedPriors
from nestcep.model.target import Z_LIMIT, Target
from nestcep.numerics.weights import log_standard_normal
from nestcep.search.modes import find_modes, laplace_mixture

# How often a jump is of 1, 2, … orders. Evidence is not unimodal in order, so some must be long.
JUMP_SHARES = (0.55, 0.25, 0.1, 0.05, 0.05)
TUNINGS, TUNING_SWEEPS = 3, 35
FAR_SHARE = 0.15


@dataclass(frozen=True)
class Trace:
    """`orders` (sweeps, chains, curves), `theta` (sweeps, chains, ndim), and the `linear` parameters of each state."""

    orders: np.ndarray
    theta: np.ndarray
    linear: list[np.ndarray]


class Chains:
    """Chains that share nothing but their proposals' widths, which are fixed before any state is kept."""

    def __init__(self, problem: Problem, tops: dict[str, int], count: int, rng: np.random.Generator) -> None:
        """They start at orders drawn from 1 to `tops`."""
        self.problem, self.rng, self.kinds = problem, rng, list(tops)
        self.likelihoods: dict[tuple[int, ...], CollapsedLikelihood] = {}
        model = collapsed_model(problem, {kind: (2 * top + 2) // 3 for kind, top in tops.items()})
        self.names, priors = model.names, sampled_priors(problem, tops)
        # A far star needs a larger scatter of its colours, so that scale moves with the distance too.
        scales = [f"{scale}_{kind}" for scale in ("sigma", "tau") for kind in tops]
        self.rest = [index for index, name in enumerate(self.names) if name not in scales]
        self.prior = NamedPriors({self.names[index]: priors[self.names[index]] for index in self.rest})
        peaks = laplace_mixture(find_modes(Target(model), model.prior.to_normal(np.asarray(model.starts))))
        picks = peaks.pick(rng.random(count))
        z = peaks.means[picks] + peaks.offsets(picks, rng.standard_normal((count, model.ndim)))
        self.guide = Guide(
            Mixture(peaks.weights, peaks.means[:, self.rest], peaks.covariances[:, self.rest][:, :, self.rest])
        )
        self.orders = rng.integers(1, np.add(list(tops.values()), 1), (count, len(tops)))
        self.z, self.theta = z[:, self.rest], model.prior.from_normal(z)
        self.linear, self.log_w = [np.empty(0)] * count, np.full(count, -np.inf)
        self._try(self.orders, self.z, np.inf)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"likelihoods": {}}

    def _groups(self, orders: np.ndarray) -> Iterator[tuple[CollapsedLikelihood, np.ndarray]]:
        """The chains of each model, with its likelihood."""
        members: dict[tuple[int, ...], list[int]] = {}
        for chain, own in enumerate(orders.tolist()):
            members.setdefault(tuple(own), []).append(chain)
        for key, rows in members.items():
            if all(1 <= order <= most for order, most in zip(key, self.problem.highest_orders.values(), strict=True)):
                if key not in self.likelihoods:
                    self.likelihoods[key] = collapsed_likelihood(self.problem, dict(zip(self.kinds, key, strict=True)))
                yield self.likelihoods[key], np.array(rows)

    def _try(self, orders: np.ndarray, z: np.ndarray, log_odds: np.ndarray | float) -> None:
        """Propose new orders and other parameters, with new coefficients. `log_odds` holds the ratio's other terms."""
        theta, bars = self.theta.copy(), -self.rng.exponential(size=len(z)) - log_odds
        theta[:, self.rest] = self.prior.from_normal(z)
        for likelihood, rows in self._groups(orders):
            linear, log_w = likelihood.draw(theta[rows], self.rng.standard_normal((len(rows), len(likelihood.linear))))
            for row, coefficients, own in zip(rows, linear, log_w, strict=True):
                if bars[row] == -np.inf or own > self.log_w[row] + bars[row]:
                    self.orders[row], self.z[row], self.theta[row] = orders[row], z[row], theta[row]
                    self.linear[row], self.log_w[row] = coefficients, own

    def _log_scale_prior(self, likelihood: CollapsedLikelihood, theta: np.ndarray, kind: str) -> np.ndarray:
        """ln π of ln σ and ln τ for one kind of row."""
        given, priors = (
            dict(zip(self.names, theta.T, strict=True)),
            {f"sigma_{kind}": self.problem.priors[f"sigma_{kind}"]},
        )
        if kind in likelihood.orders:
            priors[f"tau_{kind}"] = self.problem.scale_prior(kind, likelihood.orders[kind])
        return np.sum(
            [prior.log_density(given[name], given) + np.log(given[name]) for name, prior in priors.items()], 0
        )

    def _draw_scales(self) -> None:
        """Under a log-uniform prior, scale² is a sum of squares over a χ² draw. Other priors may reject it."""
        for likelihood, rows in self._groups(self.orders):
            theta, linear = self.theta[rows], np.array([self.linear[row] for row in rows])
            curves = Curves(self.problem, dict(zip(likelihood.full.names, np.hstack([theta, linear]).T, strict=True)))
            sums = [("sigma", kind, curves.misfit(kind), len(r.series)) for kind, r in self.problem.rows.items()]
            for kind, prior in likelihood.coefficient_priors.items():
                sums.append(("tau", kind, np.square(curves.coefficients[kind] @ prior.root.T).sum(axis=1), prior.size))
            for scale, kind, squares, count in sums:
                drawn = theta.copy()
                drawn[:, self.names.index(f"{scale}_{kind}")] = np.sqrt(squares / self.rng.chisquare(count, len(rows)))
                log_odds = self._log_scale_prior(likelihood, drawn, kind) - self._log_scale_prior(
                    likelihood, theta, kind
                )
                theta = np.where((log_odds > -self.rng.exponential(size=len(rows)))[:, None], drawn, theta)
            self.theta[rows], self.log_w[rows] = theta, likelihood.weigh(theta, linear)
        self.z = self.prior.to_normal(self.theta[:, self.rest])

    def _move(self, walk: bool) -> None:
        """A random walk, or an independent draw from the fit to the chains' early states."""
        if walk:
            mixture, count = self.guide.mixture, len(self.z)
            steps = mixture.offsets(mixture.pick(self.rng.random(count)), self.rng.standard_normal(self.z.shape))
            z, log_odds = self.z + steps * 2.4 / np.sqrt(len(self.rest)), np.zeros(count)
        else:
            z = self.guide.sample(len(self.z), self.rng)
            log_odds = self.guide.log_density(self.z) - self.guide.log_density(z)
        log_odds += log_standard_normal(z) - log_standard_normal(self.z)
        self._try(self.orders, z.clip(-Z_LIMIT, Z_LIMIT), np.where(np.abs(z).max(axis=1) < Z_LIMIT, log_odds, -np.inf))

    def _jump(self, curve: int) -> None:
        kind, orders = self.kinds[curve], self.orders.copy()
        steps = (self.rng.choice(len(JUMP_SHARES), p=JUMP_SHARES) + 1) * self.rng.choice([-1, 1], len(orders))
        orders[:, curve] += steps
        given, log_odds = dict(zip(self.names, self.theta.T, strict=True)), steps * np.log(self.problem.order_odds)
        for own, sign in (orders[:, curve].clip(1), 1), (self.orders[:, curve], -1):
            for order in np.unique(own):
                log_prior = self.problem.scale_prior(kind, order).log_density(given[f"tau_{kind}"], given)
                log_odds[own == order] += sign * log_prior[own == order]
        self._try(orders, self.z, log_odds)

    def run(self, sweeps: int) -> Trace:
        orders, theta, linear = [], [], list[np.ndarray]()
        with np.errstate(all="ignore"):  # impossible proposals, which are rejected
            for sweep in range(sweeps):
                self._draw_scales()
                self._try(self.orders, self.z, 0.0)
                self._move(walk=sweep % 4 == 0)
                for curve in range(len(self.kinds)):
                    self._jump(curve)
                orders.append(self.orders.copy())
                theta.append(self.theta.copy())
                linear += self.linear
        return Trace(np.array(orders), np.array(theta), linear)

    def burn_in(self) -> None:
        for _ in range(TUNINGS):
            recent = self.run(TUNING_SWEEPS).theta[TUNING_SWEEPS // 3 :, :, self.rest].reshape(-1, len(self.rest))
            z = self.prior.to_normal(recent)
            fit = Guide.fit(z, np.full(len(z), 1 / len(z)), self.rng, most=2).mixture
            # A weak signal leaves a far tail, where the distance and the phase shift follow their priors.
            loose = np.isin(self.prior.names, ["distance_statistical", "phase_shift"])
            mean, variances = np.where(loose, 0, np.median(z, axis=0)), np.where(loose, 1, 2 * z.var(axis=0))
            weights = np.append((1 - FAR_SHARE) * fit.weights, FAR_SHARE)
            self.guide = Guide(
                Mixture(weights, np.vstack([fit.means, mean]), np.vstack([fit.covariances, [np.diag(variances)]]))
            )
