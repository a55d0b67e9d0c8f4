"""Improving a guide on its own draws: adaptive multiple importance sampling (Cornuet et al. 2012)."""

import numpy as np

from nestcep.densities.density import Density, WeightedPoints
from nestcep.densities.guide import INFLATION
from nestcep.errors import OutOfCalls
from nestcep.model import Draws, Target
from nestcep.numerics.weights import effective_size, log_standard_normal, log_sum, normalise, pareto_k, power_for_size

# A step draws the first number of points, and the second for each dimension.
DRAWS, DRAWS_PER_DIMENSION = 1000, 150
# A refit has stalled if it raises the efficiency by less than this factor, and the lower efficiency will then do.
LEAST_GAIN, FAIR_EFFICIENCY = 1.15, 0.04
# Each doubling of the effort adds this much to a guide's inflation.
INFLATION_PER_DOUBLING = 0.15
# The share of each fit that goes to where the last guide was too thin.
THIN_SHARE = 0.3
MAX_KEPT = 100_000


class _Pool:
    """Draws from several guides, weighed against the sum of them all, so a mode that one holds is never lost."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.guides: list[Density] = []
        self.log_counts: list[float] = []
        self.z = np.empty((0, target.ndim))
        # For each point: ln(L π), ln Σ n q over the guides, ln q of the latest, and ln of its chance to be kept.
        self.log_p = self.log_q = self.log_latest = self.log_kept = np.empty(0)

    def draw(self, guide: Density, size: int) -> np.ndarray:
        """Add draws from `guide`, and return ln of their own weights."""
        return self.add(guide, guide.draw(self.target, size, self.rng, full=self.target.use_full))

    def add(self, guide: Density, draws: Draws) -> np.ndarray:
        # Light draws are thinned, and the survivors count for more, so that later guides weigh few points.
        light = log_sum(draws.log_w) - np.log(min(10 * len(draws), MAX_KEPT))
        log_kept = np.minimum(draws.log_w - max(light, -1e300), 0)
        kept = log_kept > -self.rng.exponential(size=len(draws))
        z, log_p = draws.z[kept], draws.log_l[kept] + log_standard_normal(draws.z[kept])
        earlier = np.full(len(z), -np.inf)
        for other, log_count in zip(self.guides, self.log_counts, strict=True):
            earlier = np.logaddexp(earlier, log_count + other.log_density(z))
        self.guides.append(guide)
        self.log_counts.append(np.log(len(draws)))
        self.log_latest = np.append(guide.log_density(self.z), log_p - draws.log_w[kept])
        self.log_q = np.logaddexp(np.append(self.log_q, earlier), self.log_counts[-1] + self.log_latest)
        self.z, self.log_p = np.vstack([self.z, z]), np.append(self.log_p, log_p)
        self.log_kept = np.append(self.log_kept, log_kept[kept])
        return draws.log_w

    @property
    def log_w(self) -> np.ndarray:
        return self.log_p - self.log_q - self.log_kept

    def efficiency(self) -> float:
        """Z² / E[w²] for the latest guide, from the whole pool, which sees gaps that its own draws do not."""
        return float(np.exp(2 * log_sum(self.log_w) - log_sum(self.log_w + self.log_p - self.log_latest)))

    def refit(self, inflation: float) -> Density:
        """A fit to the posterior p and, in part, to p² / q, which is where the variance of the weights comes from."""
        log_w, latest = self.log_w, self.guides[-1]
        # Flattening poor weights keeps the fit from shrinking onto a few lucky draws.
        fewest = min(20 * (self.target.ndim + 5), len(log_w) / 4)
        plain, thin = (normalise(power_for_size(x, fewest) * x) for x in (log_w, log_w + self.log_p - self.log_latest))
        weights = (1 - THIN_SHARE) * plain + THIN_SHARE * thin
        return latest.refit(WeightedPoints(self.z, weights, self.rng, inflation, len(self.guides) - 1))


def adapt(
    target: Target,
    guides: list[Density],
    rng: np.random.Generator,
    *,
    effort: int = 1,
    drawn: Draws | None = None,
    refits: int = 8,
) -> Density:
    """One guide that covers all that the `guides` cover between them, each part at its right weight.

    `drawn` holds draws from the first guide that showed it wanting. Each doubling of `effort` widens the result.
    It uses no more calls than the target allows.
    """
    ndim, tuning = target.ndim, target.model.tuning
    wanted = (DRAWS + DRAWS_PER_DIMENSION * ndim) * tuning.draws * effort**0.5
    size = int(min(wanted, target.remaining / (len(guides) + 2)))
    pool, inflation = _Pool(target, rng), INFLATION + INFLATION_PER_DOUBLING * np.log2(effort)
    if size < 10 * ndim:
        return guides[0]
    for other in guides[1:]:
        pool.draw(other, size)
    guide, best, stalled = guides[0], 0.0, 0
    for step in range(refits + 2 * effort):
        log_w = pool.draw(guide, size) if step or drawn is None else pool.add(guide, drawn)
        if len(pool.z) < 2 * ndim + 5:
            break
        efficiency = min(effective_size(log_w) / len(log_w), pool.efficiency())
        stalled, best = (stalled + 1 if efficiency < LEAST_GAIN * best else 0), max(best, efficiency)
        good = efficiency > (FAIR_EFFICIENCY if stalled else tuning.efficiency)
        if good and (step or effort == 1) and pareto_k(log_w) < tuning.pareto_k:
            break
        try:
            guide = pool.refit(inflation)
        except OutOfCalls:  # a refit may draw more points of its own
            break
        if size > target.remaining or stalled > tuning.patience:
            break
    return guide
