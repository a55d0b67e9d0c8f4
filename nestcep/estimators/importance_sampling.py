"""Importance sampling."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from nestcep.densities import Density, Guide, adapt
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.model import Draws, Model, Target
from nestcep.numerics.weights import (
    PARETO_LIMIT,
    effective_size,
    log_mean,
    log_standard_normal,
    log_sum,
    normalise,
    pareto_k,
)

PILOT_DRAWS, MAX_DRAWS = 2000, 300_000
# A batch that turns out far less precise than its pilot promised is used to refit the guide, so many times in all.
TRIES = 3
# The share of its Gaussian that the truncated proposal keeps.
KEPT = 0.75
# On Pareto weights with k up to 0.7, this keeps errors of over three stated ones to under 3% of samples.
TAIL_FACTOR = 7
# A pilot sample tends to underrate the weights' variance.
MARGIN = 1.3


def mean_weight(log_w: np.ndarray) -> Estimate:
    """Z = mean(w), with var(ln Z) = 1 / n_eff − 1 / n, and a term for the tail that has not been drawn.

    Weights with a Pareto tail of shape k hold, beyond the largest one that n draws reach, about k / (1 − k) times that
    weight. A sample that lacks them is too low, and its scatter too small. The term is that mass, with the largest
    weight extrapolated from the tenth largest, times `TAIL_FACTOR` k.
    """
    size, k = effective_size(log_w), pareto_k(log_w)
    error = np.sqrt(max(1 / size - 1 / len(log_w), 1e-12)) if size else np.inf
    if size and (shape := np.clip(k, 0, PARETO_LIMIT)):
        largest = np.sort(normalise(log_w))[-10:][0] * 10**shape
        error = np.hypot(error, TAIL_FACTOR * shape * largest * shape / (1 - shape))
    return Estimate(log_mean(log_w), float(error), {"draws": len(log_w), "effective_draws": size, "pareto_k": k})


def draws_needed(variance: float, error: float, fewest: int, most: float) -> int:
    """How many weights of this relative `variance` give ln Z this `error`, within the limits.

    Where even a hundred times `most` would not, the guide needs refitting and not more draws, so this is `fewest`.
    """
    needed = MARGIN * variance / error**2
    return int(min(max(needed, fewest) if needed < 100 * most else fewest, most))


def collapse_cost(target: Target, draws: Draws, size: int) -> float:
    """ln Z by the collapsed likelihood less ln Z by the full one, on the first `size` of the full one's `draws`."""
    rows = np.flatnonzero(draws.log_l > -np.inf)[:size]
    if not len(rows):
        return np.nan
    return log_sum((draws.log_w[rows] - draws.log_l[rows]) + target.log_l(draws.z[rows])) - log_sum(draws.log_w[rows])


def _trusted(estimate: Estimate) -> Estimate:
    if not (k := estimate.diagnostics["pareto_k"]) < PARETO_LIMIT:
        raise Declined(
            f"the weights have a heavy tail (Pareto k = {k:.2f}), so the proposal misses part of the posterior."
        )
    return estimate


def importance(model: Model | Target, samples: Any = None, *, error: float = 0.01, seed: Seed = None) -> Estimate:
    """Z = E_q[L π / q] to about `error`, with q fitted to the samples. It cannot see a mode that they lack."""
    posterior = Posterior.of(model, samples, seed)
    target, rng = posterior.target, posterior.rng
    guide: Density = posterior.guide()
    drawn = None
    for effort in range(1, TRIES + 1):
        guide = adapt(target, [guide], rng, effort=effort, drawn=drawn)
        pilot = mean_weight(guide.draw(target, PILOT_DRAWS, rng, full=True).log_w)
        size = draws_needed(PILOT_DRAWS * pilot.log_z_err**2, error, 2 * PILOT_DRAWS, MAX_DRAWS)
        estimate = mean_weight((drawn := guide.draw(target, size, rng, full=True)).log_w)
        if estimate.log_z_err < 2 * error or size == MAX_DRAWS:
            break
    return _trusted(estimate)


def truncated_importance(
    model: Model | Target, samples: Any = None, *, draws: int = 10_000, seed: Seed = None
) -> Estimate:
    """Z = E_g[L π / g] / f (Nelson, Ford & Payne 2016), which needs no fit to the posterior's tails.

    g is a Gaussian cut to an ellipsoid about the main mode, and f the fraction of posterior samples inside.
    The first third of the samples place the ellipsoid, and the rest count f.
    """
    posterior = Posterior.of(model, samples, seed)
    target, rng, cut = posterior.target, posterior.rng, len(posterior.z) // 3
    mixture = Guide.fit(posterior.z[:cut], posterior.weights[:cut] / posterior.weights[:cut].sum(), rng).mixture
    main, limit = mixture.weights.argmax(), chdtri(target.ndim, 1 - KEPT)
    noise = rng.standard_normal((int(draws / KEPT), target.ndim))
    noise = noise[np.square(noise).sum(axis=1) < limit]
    log_g = log_standard_normal(noise) - np.log(np.diag(mixture.roots[main])).sum() - np.log(KEPT)
    z = mixture.means[main] + noise @ mixture.roots[main].T
    part = _trusted(mean_weight(target.weigh(z, log_g, rng, full=True).log_w))

    inside, weights = mixture.squared_radii(posterior.z[cut:])[main] < limit, posterior.weights[cut:]
    if inside.sum() < 30:
        raise Declined("too few samples fall in the proposal's region. Give more samples.")
    fraction = np.average(inside, weights=weights)
    # Sums over blocks of consecutive samples allow for the correlation of a Markov chain.
    blocks = [block.sum() for block in np.array_split(weights * (inside - fraction) / weights.sum(), 40)]
    error = np.hypot(part.log_z_err, np.linalg.norm(blocks) / fraction)
    diagnostics = part.diagnostics | {"fraction_inside": fraction}
    return Estimate(float(part.log_z - np.log(fraction)), float(error), diagnostics)
