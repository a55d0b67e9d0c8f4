"""Improving a guide on its own draws: adaptive multiple importance sampling (Cornuet et al. 2012)."""

import numpy as np

from nestcep.sampling.guide import SPREAD, Density
from nestcep.sampling.target import Draws, Target, log_weights
from nestcep.weights import effective_size, log_standard_normal, log_sum, normalise, pareto_k, power_for_size

GOOD_EFFICIENCY, GOOD_PARETO_K = 0.15, 0.4
FAIR_EFFICIENCY, FAIR_PARETO_K = 0.04, 0.56
# The share of each fit that goes to where the last guide was too thin.
THIN_SHARE = 0.3


class _Pool:
    """Draws from several guides, weighed against the sum of them all, so a mode that one holds is never lost."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.guides: list[Density] = []
        self.log_counts: list[float] = []
        self.z, self.log_p, self.log_q = np.empty((0, target.ndim)), np.empty(0), np.empty(0)
        self.log_latest = np.empty(0)

    def draw(self, guide: Density, size: int) -> np.ndarray:
        """Add draws from `guide`, and return ln of their own weights."""
        z = guide.sample(size, self.rng)
        return self.add(guide, z, self.target.log_l(z))

    def add(self, guide: Density, z: np.ndarray, log_l: np.ndarray) -> np.ndarray:
        log_p, log_own, possible = log_l + log_standard_normal(z), guide.log_density(z), log_l > -np.inf
        earlier = np.full(possible.sum(), -np.inf)
        for other, log_count in zip(self.guides, self.log_counts, strict=True):
            earlier = np.logaddexp(earlier, log_count + other.log_density(z[possible]))
        self.guides.append(guide)
        self.log_counts.append(np.log(len(z)))
        self.log_latest = np.append(guide.log_density(self.z), log_own[possible])
        self.log_q = np.logaddexp(np.append(self.log_q, earlier), self.log_counts[-1] + self.log_latest)
        self.z, self.log_p = np.vstack([self.z, z[possible]]), np.append(self.log_p, log_p[possible])
        return log_weights(z, log_l, log_own)

    def efficiency(self) -> float:
        """Z² / E[w²] for the latest guide, from the whole pool, which sees gaps that its own draws do not."""
        log_w = self.log_p - self.log_q
        return float(np.exp(2 * log_sum(log_w) - log_sum(log_w + self.log_p - self.log_latest)))

    def refit(self, spread: float) -> Density:
        """A fit to the posterior p and, in part, to p² / q, which is where the variance of the weights comes from."""
        log_w, latest = self.log_p - self.log_q, self.guides[-1]
        # Flattening poor weights keeps the fit from shrinking onto a few lucky draws.
        fewest = min(20 * (self.target.ndim + 5), len(log_w) / 4)
        plain, thin = (
            normalise(power_for_size(x, fewest) * x) for x in (log_w, log_w + self.log_p - self.log_latest)
        )
        return latest.refit(
            self.z, (1 - THIN_SHARE) * plain + THIN_SHARE * thin, self.rng, spread, len(self.guides) - 1
        )


def adapt(
    target: Target,
    guides: list[Density],
    rng: np.random.Generator,
    *,
    effort: int = 1,
    max_calls: float = np.inf,
    drawn: Draws | None = None,
    refits: int = 8,
) -> Density:
    """One guide that covers all that the `guides` cover between them, each part at its right weight.

    `drawn` holds draws from the first guide that showed it wanting. Each doubling of `effort` widens the result.
    """
    limit, ndim = target.calls + max_calls, target.ndim
    size = int(min((1000 + 150 * ndim) * guides[0].appetite * effort**0.5, max_calls / (len(guides) + 2)))
    pool, spread = _Pool(target, rng), SPREAD + 0.15 * np.log2(effort)
    if size < 10 * ndim:
        return guides[0]
    for other in guides[1:]:
        pool.draw(other, size)
    guide, best, stalled = guides[0], 0.0, 0
    for step in range(refits + 2 * effort):
        log_w = pool.draw(guide, size) if step or drawn is None else pool.add(guide, drawn.z, drawn.log_l)
        if len(pool.z) < 2 * ndim + 5:
            break
        efficiency = min(effective_size(log_w) / len(log_w), pool.efficiency())
        stalled, best = (stalled + 1 if efficiency < 1.15 * best else 0), max(best, efficiency)
        # Where a refit is dear, the first one that is fair will do.
        dear = guide.appetite > 1
        good = efficiency > (FAIR_EFFICIENCY if stalled or (dear and step) else GOOD_EFFICIENCY)
        if good and (step or effort == 1) and pareto_k(log_w) < (FAIR_PARETO_K if dear else GOOD_PARETO_K):
            break
        guide = pool.refit(spread)
        if target.calls + size > limit or (dear and stalled > 1):
            break
    return guide
