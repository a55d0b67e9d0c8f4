"""The ratio of two neighbouring evidences, from chains that jump between the models."""

import numpy as np

from nestcep.estimators.estimate import Estimate


def ratio_of_sums(above: np.ndarray, below: np.ndarray) -> Estimate:
    """ln(Σ `above` / Σ `below`), for sums (chains,) from independent chains. The error is the jackknife's, which
    allows for any correlation within a chain, and is infinite if one chain holds all of either sum."""
    with np.errstate(divide="ignore", invalid="ignore"):
        whole, others = np.log(above.sum() / below.sum()), np.log((above.sum() - above) / (below.sum() - below))
    if not np.isfinite(others).all():
        return Estimate(float(np.nan_to_num(whole, nan=-np.inf, neginf=-np.inf, posinf=np.inf)), np.inf)
    return Estimate(float(whole), float(np.sqrt(len(others) - 1) * others.std()))
