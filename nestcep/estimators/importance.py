"""Importance sampling."""

import numpy as np

from nestcep.estimators.estimate import Estimate
from nestcep.sampling.guide import Guide
from nestcep.sampling.target import Draws, Target
from nestcep.weights import effective_size, log_sum, pareto_k


def mean_weight(log_w: np.ndarray) -> Estimate:
    """Z = mean(w), with var(ln Z) = 1 / n_eff − 1 / n."""
    size = effective_size(log_w)
    error = np.sqrt(max(1 / size - 1 / len(log_w), 1e-12)) if size else np.inf
    diagnostics = {"draws": len(log_w), "effective_draws": size, "pareto_k": pareto_k(log_w)}
    return Estimate(log_sum(log_w) - float(np.log(len(log_w))), float(error), diagnostics)


def draw_to_precision(
    target: Target,
    guide: Guide,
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
    for _ in range(4):
        if (size := int(min(wanted, most - drawn))) > 0:
            parts.append(guide.draw(target, size, rng, full=True))
            drawn += size
        draws = Draws.join(parts)
        excess = (mean_weight(draws.log_w).log_z_err / error) ** 2
        # Overshooting means that the stop seldom depends on a lucky run of small weights.
        wanted = len(draws) * min(1.3 * excess - 1, 10) if excess > 1 else 0
    return draws
