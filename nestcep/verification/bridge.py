"""Evidences and their ratios by bridge sampling (Bennett 1976; Meng & Wong 1996), each checked by an engine's run.

Let w be the importance weight of a draw. For any c, Z = E[w c / (w + c)] / E′[c / (w + c)], where E is over the draws
and E′ over the posterior's own samples. Both terms are bounded, so neither has a heavy tail: what the draws seldom
reach is counted by the chains that gave the samples.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_expit

from nestcep.densities import Density, StandardNormal
from nestcep.densities.density import BATCH
from nestcep.engines.guided import run_guided
from nestcep.estimators import Estimate, nested, ratio_of_sums
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.model import Model, Target, log_weights
from nestcep.numerics.weights import PARETO_LIMIT, effective_size, log_mean
from nestcep.priors import Uniform
from nestcep.verification import rules
from nestcep.verification.settings import Settings

# A pilot has so many draws, and is thrown away. The final batch has the first number times a power of two, and no
# fewer than the last if that many are allowed.
PILOT_DRAWS, DOUBLINGS, FEWEST_DRAWS = 1500, 10, 6000
# c is Z times the draws over this, which is about how many independent samples the chains give (Meng & Wong's optimum).
INDEPENDENT_SAMPLES = 1000
# Plain importance sampling is a fair check only where the draws reach this share of the posterior.
WELL_REACHED = 0.7
# The engine has so many live points, and up to so many calls or this share of a budget.
LIVE_POINTS, ENGINE_CALLS, ENGINE_SHARE = 40, 70_000, 0.03
# The draws come from points of the unit cube (n, size). Each has a smooth ln w, which sets its share c / (w + c); ln of
# an unbiased weight, which may be noisy; and the chain that it belongs with, or else any chain.
Drawn = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Bridge:
    """`draw` takes points of the unit cube (n, `size`). The posterior's samples have the smooth `log_w` (m,), and each
    is from one of so many `chains`, whose number is in `chain` (m,)."""

    draw: Callable[[np.ndarray], Drawn]
    size: int
    log_w: np.ndarray
    chain: np.ndarray
    chains: int

    @classmethod
    def to_guide(
        cls, target: Target, guide: Density, z: np.ndarray, chain: np.ndarray, rng: np.random.Generator, *, noisy: bool
    ) -> "Bridge":
        """For a model's own evidence, from its samples z (m, ndim) and a guide that was not fitted to them. The
        full likelihood is `noisy` if it differs from the collapsed one anywhere but at the prior's limits."""
        chains = int(chain.max()) + 1

        def draw(cube: np.ndarray) -> Drawn:
            log_q = guide.log_density(z := guide.transform(cube))
            full = target.weigh(z, log_q, rng, full=True).log_w
            return log_weights(z, target.log_l(z), log_q) if noisy else full, full, rng.integers(chains, size=len(z))

        return cls(draw, guide.cube_size, log_weights(z, target.log_l(z), guide.log_density(z)), chain, chains)

    def _draws(self, count: int, rng: np.random.Generator) -> Drawn:
        parts = [self.draw(rng.random((min(count - first, BATCH), self.size))) for first in range(0, count, BATCH)]
        smooth, full, chain = map(np.concatenate, zip(*parts, strict=True))
        return smooth, full, chain

    def _below(self, log_c: float) -> np.ndarray:
        """Each chain's part of E′[c / (w + c)]."""
        return np.bincount(self.chain, np.exp(log_expit(log_c - self.log_w)), self.chains) / len(self.chain)

    def _share_error(self, log_c: float) -> float:
        return ratio_of_sums(self._below(log_c), np.bincount(self.chain, minlength=self.chains).astype(float)).log_z_err

    def _plan(self, smooth: np.ndarray, error: float, most: float) -> tuple[int, float]:
        """From a pilot's ln w: the fewest draws that should give this error, or else the most allowed; and their ln
        c."""

        def imbalance(log_z: float) -> float:
            return log_mean(log_expit(np.maximum(smooth - log_z, -1e4))) - log_mean(
                log_expit(np.maximum(log_z - self.log_w, -1e4))
            )

        known = self.log_w[np.isfinite(self.log_w)]
        middle = np.median(known) if len(known) else smooth.max()
        log_z = brentq(imbalance, middle - 1e4, middle + 1e4, xtol=0.01) if imbalance(middle - 1e4) > 0 else middle
        for count in PILOT_DRAWS * 2 ** np.arange(DOUBLINGS):
            log_c = log_z + np.log(count / INDEPENDENT_SAMPLES)
            log_shares = log_expit(log_c - self.log_w)
            # E[(w h)²] / Z² = E′[w h²] / Z, with h the share.
            second = log_mean(log_expit(self.log_w - log_c) + log_shares) + log_c - log_z - 2 * log_mean(log_shares)
            enough = np.expm1(min(second, 50)) / count + self._share_error(log_c) ** 2 < error**2
            if (enough and count >= FEWEST_DRAWS) or 2 * count > most:
                break
        return int(count), float(log_c)

    def estimates(
        self, error: float, most: float, settings: Settings | None, rng: np.random.Generator
    ) -> tuple[dict[str, Estimate], list[str]]:
        """Estimates of ln Z from up to `most` draws, aiming at an `error`; and what is wrong with the engine's run.

        "bridge" is the formula above. For "nested", the engine of the `settings`, if there are any, makes its first
        mean. "importance" is the plain mean weight, which owes nothing to the chains; a heavy tail rules it out.
        """
        count, log_c = self._plan(self._draws(PILOT_DRAWS, rng)[0], error, most)

        def terms(drawn: Drawn) -> np.ndarray:
            return drawn[1] - log_c + log_expit(log_c - drawn[0])

        logs, below = terms(drawn := self._draws(count, rng)), self._below(log_c)
        # Chains visit a model for unequal times, which must not count as an error of their mean.
        sizes, counts = np.bincount(self.chain, minlength=self.chains), np.bincount(drawn[2], minlength=self.chains)
        mean = ratio_of_sums(np.bincount(drawn[2], np.exp(logs), self.chains), counts.astype(float))
        # A few chains measure the scatter roughly, and it is no less than that of independent draws.
        mean = replace(
            mean, log_z_err=max(mean.log_z_err, np.sqrt(max(1 / max(effective_size(logs), 1) - 1 / count, 0)))
        )
        share = ratio_of_sums(below, sizes / sizes.sum())
        means = {"bridge": replace(mean, diagnostics={"draws": count, "share_reached": float(below.sum())})}
        run = None
        if settings is not None:
            calls = min(ENGINE_CALLS, ENGINE_SHARE * (settings.max_calls or np.inf))
            cube = {f"u{index}": Uniform(0, 1) for index in range(self.size)}
            target = Target(Model("bridge", cube, lambda u: terms(self.draw(u)), vectorized=True), calls)
            run = run_guided(
                target, StandardNormal(self.size), logs, rng, engine=settings.engine, n_live=LIVE_POINTS, full=False
            )
            means |= {} if run is None else {"nested": nested(run)}
        estimates = {
            name: Estimate(
                e.log_z + log_c - max(share.log_z, -700), float(np.hypot(e.log_z_err, share.log_z_err)), e.diagnostics
            )
            for name, e in means.items()
        }
        if (plain := mean_weight(drawn[1])).diagnostics["pareto_k"] < PARETO_LIMIT and below.sum() > WELL_REACHED:
            estimates["importance"] = plain
        return estimates, (rules.unfinished(run) if settings else []) + rules.badly_inserted(estimates)
