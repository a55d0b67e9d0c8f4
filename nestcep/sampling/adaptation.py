"""Improving a guide on its own draws: adaptive multiple importance sampling (Cornuet et al. 2012)."""

import numpy as np

from nestcep.sampling.guide import Guide
from nestcep.sampling.target import Target
from nestcep.weights import effective_size, log_standard_normal, normalise, pareto_k, power_for_size

GOOD_EFFICIENCY, GOOD_PARETO_K = 0.25, 0.4
# The share of each fit that goes to where the last guide was too thin.
THIN_SHARE = 0.3


class _Pool:
    """Draws from several guides, weighed against the sum of them all, so a mode that one holds is never lost."""

    def __init__(self, target: Target, size: int, rng: np.random.Generator) -> None:
        self.target, self.size, self.rng = target, size, rng
        self.guides: list[Guide] = []
        self.z, self.log_p, self.log_q = np.empty((0, target.ndim)), np.empty(0), np.empty(0)
        self.log_latest = np.empty(0)

    def add(self, guide: Guide) -> np.ndarray:
        """Draw from `guide`, and return ln of those draws' own weights."""
        z = guide.sample(self.size, self.rng)
        log_p, log_own = self.target.log_l(z) + log_standard_normal(z), guide.log_density(z)
        z, kept_log_p = z[log_p > -np.inf], log_p[log_p > -np.inf]
        earlier = np.logaddexp.reduce([np.full(len(z), -np.inf), *(other.log_density(z) for other in self.guides)])
        self.log_latest = np.append(guide.log_density(self.z), log_own[log_p > -np.inf])
        self.log_q = np.logaddexp(np.append(self.log_q, earlier), self.log_latest)
        self.z, self.log_p = np.vstack([self.z, z]), np.append(self.log_p, kept_log_p)
        self.guides.append(guide)
        return log_p - log_own

    def shortfall(self) -> float:
        """The second moment E[w²] / Z² of the latest guide's weights, from the whole pool."""
        log_w = self.log_p - self.log_q
        log_z = np.logaddexp.reduce(log_w) - np.log(self.size)
        return float(normalise(log_w) @ np.exp(np.minimum(self.log_p - self.log_latest - log_z, 50)))

    def refit(self) -> Guide:
        """A fit to the posterior p and, in part, to p² / q, which is where the variance of the weights comes from."""
        log_w, latest = self.log_p - self.log_q, self.guides[-1]
        # Flattening poor weights keeps the fit from shrinking onto a few lucky draws.
        fewest = min(20 * (self.target.ndim + 5), self.size / 4)
        plain, thin = (
            normalise(power_for_size(x, fewest) * x) for x in (log_w, log_w + self.log_p - self.log_latest)
        )
        return Guide.fit(
            self.z,
            (1 - THIN_SHARE) * plain + THIN_SHARE * thin,
            self.rng,
            periodic=self.target.model.periodic,
            spread=self.guides[0].spread,
            try_warp=len(self.guides) % 2 == 1 or latest.warp.knots is not None,
            earlier=latest,
        )


def adapt(
    target: Target, guides: list[Guide], rng: np.random.Generator, *, effort: int = 1, max_calls: float = np.inf
) -> Guide:
    """One guide that covers all that the `guides` cover between them, each part at its right weight."""
    limit, ndim = target.calls + max_calls, target.ndim
    size = int(min((1000 + 150 * ndim) * effort**0.5, max_calls / (len(guides) + 2)))
    if size < 10 * ndim:
        return guides[0]
    pool, guide = _Pool(target, size, rng), guides[0]
    for other in guides[1:]:
        pool.add(other)
    best, stalled = 0.0, 0
    for step in range(8 + 2 * effort):
        log_w = pool.add(guide)
        if len(pool.z) < 2 * ndim + 5:
            break
        efficiency = min(effective_size(log_w) / size, 1 / pool.shortfall())
        stalled, best = (stalled + 1 if efficiency < 1.15 * best else 0), max(best, efficiency)
        good = efficiency > GOOD_EFFICIENCY or (stalled and efficiency > 0.04)
        if good and (step or len(guides) == 1) and pareto_k(log_w) < GOOD_PARETO_K:
            break
        guide = pool.refit()
        if target.calls + size > limit:
            break
    return guide
