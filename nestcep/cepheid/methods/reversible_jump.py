"""Markov chains that jump between orders (Green 1995, Biometrika 82, 711; Barnes et al. 2003, ApJ 592, 539).

A sweep draws the scales and then the coefficients from their conditionals, moves the other parameters by
Metropolis-Hastings, and tries a jump. The last two bring new coefficients from their conditional Gaussian g, so
every step is accepted on L π / g with the full likelihood, and the linearised one only ever proposes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.model.collapsed import CollapsedLikelihood
from nestcep.cepheid.model.full import Curves
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.models import collapsed_likelihood, collapsed_model, sampled_priors
from nestcep.densities import Guide, Mixture
from nestcep.mcmc import DifferentialEvolution, Ensemble, Independent, accepts
from nestcep.model import Z_LIMIT, NamedPriors, Target
from nestcep.search import find_modes, laplace_mixture

# How often a jump is of 1, 2, … orders. Evidence is not unimodal in order, so some must be long.
JUMP_SHARES = (0.55, 0.25, 0.1, 0.05, 0.05)
TUNINGS, TUNING_SWEEPS = 3, 35
# The share of the independent draws that go to the far tail which a weak signal leaves.
FAR_SHARE = 0.15
# Every WALK_EVERY-th sweep replaces the independent draw by a differential step between two of DONORS guide draws.
WALK_EVERY, DONORS = 4, 200


@dataclass(frozen=True)
class JumpStates:
    """`orders` (sweeps, chains, curves), `theta` (sweeps, chains, ndim), and the `linear` parameters of each state."""

    orders: np.ndarray
    theta: np.ndarray
    linear: list[np.ndarray]


class JumpChains(Ensemble):
    """Chains that share nothing but their proposals, which are fixed before any state is kept.

    Their `z` holds the parameters other than the scales, and their `log_l` is ln(L π / g) of their coefficients.
    """

    def __init__(self, setup: Setup, tops: dict[str, int], count: int, rng: np.random.Generator) -> None:
        """Start `count` chains, with each curve's order drawn uniformly from 1 to its entry in `tops`."""
        self.setup, self.kinds = setup, list(tops)
        self.likelihoods: dict[tuple[int, ...], CollapsedLikelihood] = {}
        model = collapsed_model(setup, {kind: (2 * top + 2) // 3 for kind, top in tops.items()})
        self.names, priors = model.names, sampled_priors(setup, tops)
        # A far star needs a larger scatter of its colours, so that scale moves with the distance too.
        scales = [f"{scale}_{kind}" for scale in ("sigma", "tau") for kind in tops]
        self.rest = np.flatnonzero([name not in scales for name in self.names])
        self.prior = NamedPriors({self.names[index]: priors[self.names[index]] for index in self.rest})
        peaks = laplace_mixture(find_modes(Target(model), model.prior.to_normal(np.asarray(model.starts))))
        picks = peaks.pick(rng.random(count))
        z = peaks.means[picks] + peaks.offsets(picks, rng.standard_normal((count, model.ndim)))
        self.guide, self.theta = Guide(peaks.marginal(self.rest)), model.prior.from_normal(z)
        self.orders = self._tried_orders = rng.integers(1, np.add(list(tops.values()), 1), (count, len(tops)))
        super().__init__(self._draw_coefficients, z[:, self.rest], rng)
        self.theta, self.linear = self._tried

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"likelihoods": {}}

    def _groups(self, orders: np.ndarray) -> Iterator[tuple[CollapsedLikelihood, np.ndarray]]:
        """The chains of each model, with its likelihood."""
        members: dict[tuple[int, ...], list[int]] = {}
        for chain, own in enumerate(orders.tolist()):
            members.setdefault(tuple(own), []).append(chain)
        highest = self.setup.expansion.highest_orders.values()
        for key, rows in members.items():
            if all(1 <= order <= most for order, most in zip(key, highest, strict=True)):
                if key not in self.likelihoods:
                    self.likelihoods[key] = collapsed_likelihood(self.setup, dict(zip(self.kinds, key, strict=True)))
                yield self.likelihoods[key], np.array(rows)

    def _draw_coefficients(self, z: np.ndarray) -> np.ndarray:
        """Draw new coefficients at z and the orders that are being tried, and return their ln(L π / g)."""
        theta, linear = self._tried = self.theta.copy(), np.empty(len(z), object)
        theta[:, self.rest], log_w = self.prior.from_normal(z.clip(-Z_LIMIT, Z_LIMIT)), np.full(len(z), -np.inf)
        for likelihood, rows in self._groups(self._tried_orders):
            noise = self.rng.standard_normal((len(rows), len(likelihood.linear)))
            drawn, log_w[rows] = likelihood.draw(theta[rows], noise)
            linear[rows] = np.fromiter(drawn, object)
        return np.where(np.abs(z).max(axis=1) < Z_LIMIT, log_w, -np.inf)

    def offer(
        self, z: np.ndarray, log_hastings: np.ndarray | float = 0.0, orders: np.ndarray | None = None
    ) -> np.ndarray:
        """Propose z, with new coefficients and any new `orders`. A chain accepts or rejects all of them together."""
        self._tried_orders = self.orders if orders is None else orders
        accepted = super().offer(z, log_hastings)
        for kept, tried in zip((self.orders, self.theta, self.linear), (self._tried_orders, *self._tried), strict=True):
            kept[accepted] = tried[accepted]
        return accepted

    def _log_scale_prior(self, likelihood: CollapsedLikelihood, theta: np.ndarray, kind: str) -> np.ndarray:
        """ln π of ln σ and ln τ for one kind of row."""
        given = dict(zip(self.names, theta.T, strict=True))
        priors = {f"sigma_{kind}": self.setup.priors[f"sigma_{kind}"]}
        if kind in likelihood.orders:
            priors[f"tau_{kind}"] = self.setup.scale_prior(kind, likelihood.orders[kind])
        terms = [prior.log_density(given[name], given) + np.log(given[name]) for name, prior in priors.items()]
        return np.sum(terms, axis=0)

    def _draw_scales(self) -> None:
        """Propose each σ² and τ² as a sum of squares over a χ² draw, which is exact under a log-uniform prior."""
        for likelihood, rows in self._groups(self.orders):
            theta, linear = self.theta[rows], np.stack(self.linear[rows].tolist())
            curves = Curves(self.setup, dict(zip(likelihood.full.names, np.hstack([theta, linear]).T, strict=True)))
            sums = [("sigma", kind, curves.misfit(kind), len(r.series)) for kind, r in self.setup.data.rows.items()]
            for kind, prior in likelihood.coefficient_priors.items():
                sums.append(("tau", kind, np.square(curves.coefficients[kind] @ prior.root.T).sum(axis=1), prior.size))
            for scale, kind, squares, count in sums:
                drawn = theta.copy()
                drawn[:, self.names.index(f"{scale}_{kind}")] = np.sqrt(squares / self.rng.chisquare(count, len(rows)))
                log_new, log_old = (self._log_scale_prior(likelihood, x, kind) for x in (drawn, theta))
                theta = np.where(accepts(log_new, log_old, self.rng)[:, None], drawn, theta)
            self.theta[rows], self.log_l[rows] = theta, likelihood.weigh(theta, linear)
        self.z = self.prior.to_normal(self.theta[:, self.rest])

    def _jump(self, curve: int) -> None:
        """Propose a new order for one curve in every chain, at the same z and scales."""
        kind, orders = self.kinds[curve], self.orders.copy()
        steps = (self.rng.choice(len(JUMP_SHARES), p=JUMP_SHARES) + 1) * self.rng.choice([-1, 1], len(orders))
        orders[:, curve] += steps
        given, log_odds = dict(zip(self.names, self.theta.T, strict=True)), steps * np.log(self.setup.order_odds)
        for own, sign in (orders[:, curve].clip(1), 1), (self.orders[:, curve], -1):
            for order in np.unique(own):
                log_prior = self.setup.scale_prior(kind, order).log_density(given[f"tau_{kind}"], given)
                log_odds[own == order] += sign * log_prior[own == order]
        self.offer(self.z, log_odds, orders)

    def run(self, sweeps: int) -> JumpStates:
        orders, theta, linear = [], [], list[np.ndarray]()
        walk = DifferentialEvolution(self.guide.sample(DONORS, self.rng)[None], (1.0, 2.5))
        with np.errstate(all="ignore"):  # impossible proposals, which are rejected
            for sweep in range(sweeps):
                self._draw_scales()
                self.offer(self.z)
                self.step(Independent(self.guide) if sweep % WALK_EVERY else walk)
                for curve in range(len(self.kinds)):
                    self._jump(curve)
                orders.append(self.orders.copy())
                theta.append(self.theta.copy())
                linear += self.linear.tolist()
        return JumpStates(np.array(orders), np.array(theta), linear)

    def burn_in(self) -> None:
        """Run the chains TUNINGS times, and after each run refit the guide to the last two thirds of its states."""
        for _ in range(TUNINGS):
            recent = self.run(TUNING_SWEEPS).theta[TUNING_SWEEPS // 3 :, :, self.rest].reshape(-1, len(self.rest))
            z = self.prior.to_normal(recent)
            fit = Guide.fit(z, None, self.rng, most=2).mixture
            # A weak signal leaves a far tail, where the distance and the phase shift follow their priors.
            loose = np.isin(self.prior.names, ["distance_statistical", "phase_shift"])
            mean, variances = np.where(loose, 0, np.median(z, axis=0)), np.where(loose, 1, 2 * z.var(axis=0))
            far = Mixture(np.ones(1), mean[None], np.diag(variances)[None])
            self.guide = Guide(Mixture.join([fit, far], np.array([1 - FAR_SHARE, FAR_SHARE])))
