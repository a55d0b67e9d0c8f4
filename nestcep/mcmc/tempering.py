"""Two ways to raise an ensemble's β to one: in steps that its own walkers set, and in fixed steps."""

from collections.abc import Iterator

import numpy as np

from nestcep.mcmc.ensemble import Ensemble
from nestcep.numerics.weights import power_for_size


def raise_beta(walkers: Ensemble, efficiency: float) -> np.ndarray:
    """Raise β as far as leaves this share of the walkers effective (Jasra et al. 2011). Returns their Δβ ln L."""
    left, log_l = 1 - float(walkers.beta), walkers.log_l
    rise = power_for_size(log_l, efficiency * np.isfinite(log_l).sum(), left) if left else 0.0
    walkers.beta = 1.0 if rise >= left else walkers.beta + rise
    return rise * log_l


def anneal(walkers: Ensemble, first: float, stages: int) -> Iterator[None]:
    """Set β to each of a geometric series from `first` to one, for the caller to move the walkers at each."""
    for walkers.beta in np.geomspace(first, 1, stages):
        yield
