"""Laplace's approximation."""

from typing import Any

import numpy as np

from nestcep.densities import Guide
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.estimators.posterior import Posterior, Seed
from nestcep.model import Model, Target
from nestcep.numerics.weights import PARETO_LIMIT, log_sum
from nestcep.search import find_modes, laplace_mixture


def laplace(model: Model | Target, samples: Any = None, *, seed: Seed = None) -> Estimate:
    """Z ≈ Σ L π |2π H⁻¹|^½ over the modes that the samples visit, in coordinates where the prior is N(0, I).

    The approximation has no statistical error, only a bias. Its error bar is the size of that bias, as 2,000
    importance draws about the modes measure it.
    """
    posterior = Posterior.of(model, samples, seed)
    target, rng = posterior.target, posterior.rng
    modes = find_modes(target, Guide.fit(posterior.z, posterior.weights, rng).mixture.means)
    if not modes:
        raise Declined("the optimiser found no mode.")
    mixture = laplace_mixture(modes)
    log_z = log_sum(np.array([mode.log_mass for mode in modes]))
    check = mean_weight(Guide(mixture).draw(target, 2000, rng, full=target.needs_full).log_w)
    uncovered = posterior.weights @ (mixture.squared_radii(posterior.z).min(axis=0) > 25 + 4 * target.ndim)
    if uncovered > 0.02 or not check.diagnostics["pareto_k"] < PARETO_LIMIT:
        raise Declined("the posterior is far from Gaussian about its modes.")
    error = np.linalg.norm([log_z - check.log_z, check.log_z_err, uncovered])
    return Estimate(log_z, float(error), {"modes": len(modes)})
