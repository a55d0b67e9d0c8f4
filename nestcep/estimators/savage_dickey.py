"""The Savage-Dickey density ratio (Dickey 1971), with the factor of Verdinelli & Wasserman (1995)."""

import numpy as np

from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate
from nestcep.weights import PARETO_LIMIT, effective_size, log_sum, normalise, pareto_k

FEWEST_EFFECTIVE = 50


def posterior_mean(log_values: np.ndarray, weights: np.ndarray) -> Estimate:
    """ln of the mean of exp(`log_values`) over distinct posterior samples whose `weights` sum to one."""
    log_w = log_values + np.log(weights)
    size = effective_size(log_w)
    error = np.sqrt(np.square(normalise(log_w) - weights).sum()) if size else np.inf
    diagnostics = {"effective_draws": size, "pareto_k": pareto_k(log_values)}
    return Estimate(log_sum(log_w), float(error), diagnostics)


def savage_dickey_conditional(log_ratios: np.ndarray, weights: np.ndarray) -> Estimate:
    """ln(Z₀ / Z₁) where the nested parameters ω have known conditional densities.

    Z₀ / Z₁ = E[p(ω₀ | θ, data) / π(ω₀ | θ)] over the larger model's posterior of the other parameters θ.
    `log_ratios` (n,) is ln of that ratio at each sample. Dividing by π(ω₀ | θ) sample by sample, and not by
    π(ω₀), is the Verdinelli-Wasserman factor for a null model that keeps the marginal prior of θ.
    """
    estimate = posterior_mean(log_ratios, weights)
    if estimate.diagnostics["effective_draws"] < FEWEST_EFFECTIVE or estimate.diagnostics["pareto_k"] > PARETO_LIMIT:
        raise Declined("the null lies too far in the posterior's tail for its density to be estimated.")
    return estimate
