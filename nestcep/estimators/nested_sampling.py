"""The evidence of a nested-sampling run."""

import numpy as np
from scipy.special import kolmogorov

from nestcep.engines.run import NestedRun
from nestcep.estimators.estimate import Estimate
from nestcep.model.model import IMPOSSIBLE
from nestcep.numerics.weights import log_sum


def nested(run: NestedRun) -> Estimate:
    """Z = Σ Lᵢ ΔXᵢ (Skilling 2006).

    The i-th shrinkage of ln X has variance 1 / nᵢ², and moves Z by the evidence above Lᵢ less Lᵢ Xᵢ. So
    var(ln Z) = Σ ((Z₍>ᵢ₎ − Lᵢ Xᵢ) / (nᵢ Z))², which stays right when the run is short and √(H / n) does not.
    """
    log_z = log_sum(run.log_w)
    weights = np.exp(run.log_w - log_z)
    leverage = 1 - np.cumsum(weights) - np.exp(run.log_l + run.log_volume - log_z)
    diagnostics = {
        "live_points": int(run.n_live.max()),
        "iterations": int(np.isfinite(run.log_l_birth).sum()),
        "insertion_p": insertion_test(run),
    }
    log_z = log_z if log_z > IMPOSSIBLE else -np.inf
    return Estimate(log_z, float(np.sqrt(np.square(leverage / run.n_live).sum())), diagnostics)


def insertion_test(run: NestedRun) -> float:
    """The p-value that new points rank uniformly among the live ones (Fowlie, Handley & Su 2020)."""
    born = np.flatnonzero(np.isfinite(run.log_l_birth))
    if not len(born):
        return 1.0
    ranks = []
    for index, parent in zip(born, np.searchsorted(run.log_l, run.log_l_birth[born]), strict=True):
        below = np.count_nonzero(run.log_l_birth[parent + 1 : index] < run.log_l_birth[index])
        ranks.append((below + 0.5) / run.n_live[parent])
    gap = np.abs(np.sort(ranks) - (np.arange(len(ranks)) + 0.5) / len(ranks)).max()
    return float(kolmogorov(gap * np.sqrt(len(ranks))))
