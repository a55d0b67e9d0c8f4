"""Importance sampling."""

from typing import Any

import numpy as np
from scipy.special import chdtri

from nestcep.densities.adaptation import adapt
from nestcep.densities.guide import Density, Guide
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.model.model import Model
from nestcep.model.target import Draws, Target
from nestcep.numerics.weights import PARETO_LIMIT, effective_size, log_mean, log_standard_normal, log_sum, pareto_k

MAX_DRAWS = 300_000
# The share of its Gaussian that the truncated proposal keeps.
KEPT = 0.75


def mean_weight(log_w: np.ndarray) -> Estimate:
    """Z = mean(w), with var(ln Z) = 1 / n_eff − 1 / n."""
    size = effective_size(log_w)
    error = np.sqrt(max(1 / size - 1 / len(log_w), 1e-12)) if size else np.inf
    diagnostics = {"draws": len(log_w), "effective_draws": size, "pareto_k": pareto_k(log_w)}
    return Estimate(log_mean(log_w), float(error), diagnostics)


def draw_to_precision(
    target: Target,
    guide: Density,
    rng: np.random.Generator,
    *,
    error: float,
    fewest: int,
    most: float,
    recycled: Draws | None = None,
) -> Draws:
    """Between `fewest` and `most` new draws on the full likelihood, enough for an error of about `error`."""
    parts = [] if recycled is None else [recycled]
    wanted, drawn = float(fewest - (len(recycled) if recycled else 0)), 0
    for _ in range(6):
        if (size := int(min(wanted, most - drawn))) > 0:
            parts.append(guide.draw(target, size, rng, full=True))
            drawn += size
        draws = Draws.join(parts)
        excess = (mean_weight(draws.log_w).log_z_err / error) ** 2
        if excess * len(draws) > 100 * most:  # hopeless: the guide needs mending, not more draws
            break
        # Overshooting means that the stop seldom depends on a lucky run of small weights.
        wanted = len(draws) * min(1.3 * excess - 1, 3) if excess > 1 else 0
    return draws


def collapse_cost(target: Target, draws: Draws) -> float:
    """ln Z by the collapsed likelihood less ln Z by the full one, on the first of the full one's `draws`."""
    rows = np.flatnonzero(draws.log_l > -np.inf)[:2000]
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
    guide = adapt(posterior.target, [posterior.guide()], posterior.rng)
    draws = draw_to_precision(posterior.target, guide, posterior.rng, error=error, fewest=4000, most=MAX_DRAWS)
    return _trusted(mean_weight(draws.log_w))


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
    part = _trusted(
        mean_weight(target.weigh(mixture.means[main] + noise @ mixture.roots[main].T, log_g, rng, full=True).log_w)
    )

    inside, weights = mixture.squared_radii(posterior.z[cut:])[main] < limit, posterior.weights[cut:]
    if inside.sum() < 30:
        raise Declined("too few samples fall in the proposal's region. Give more samples.")
    fraction = np.average(inside, weights=weights)
    # Sums over blocks of consecutive samples allow for the correlation of a Markov chain.
    blocks = [block.sum() for block in np.array_split(weights * (inside - fraction) / weights.sum(), 40)]
    error = np.hypot(part.log_z_err, np.linalg.norm(blocks) / fraction)
    return Estimate(
        float(part.log_z - np.log(fraction)), float(error), part.diagnostics | {"fraction_inside": fraction}
    )
