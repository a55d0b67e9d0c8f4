"""The Savage-Dickey density ratio (Dickey 1971), with the factor of Verdinelli & Wasserman (1995)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp, ndtr

from nestcep.errors import Declined, InputError
from nestcep.estimators.estimate import Estimate
from nestcep.estimators.posterior import as_array, distinct
from nestcep.model import Model
from nestcep.numerics.weights import PARETO_LIMIT, effective_size, log_sum, normalise, pareto_k

FEWEST_EFFECTIVE = 50
TOO_FAR = "the null lies too far in the posterior's tail for its density to be estimated."
# Beyond this many standard deviations, the null model may have modes of which the samples know nothing.
FARTHEST = 5.0
QUADRATURE_ERROR = 0.002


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
        raise Declined(TOO_FAR)
    return estimate


def savage_dickey(
    model: Model, samples: Any, null: Mapping[str, float], *, null_model: Model | None = None, max_calls: float = np.inf
) -> Estimate:
    """ln(Z₀ / Z₁) for the model that fixes one or two parameters ω at `null`, which may lie on the prior's edge.

    Z₀ / Z₁ = E[L(ω₀, θ) π₀(θ) / ∫ L(ω, θ) π₁(ω, θ) dω] over the posterior of the other parameters θ. The
    integral is a quadrature for each sample, so no density is smoothed. π₀ is the prior of `null_model` if
    that is given, and otherwise the other parameters keep their own priors. Where π₀(θ) ≠ π₁(θ | ω₀), this
    holds the Verdinelli-Wasserman factor.
    """
    if not 1 <= len(null) <= 2:
        raise InputError("savage_dickey takes one or two nested parameters.")
    columns, every = [model.index(name) for name in null], as_array(samples, model.names)
    if (np.abs(every[:, columns].mean(axis=0) - list(null.values())) > FARTHEST * every[:, columns].std(axis=0)).any():
        raise Declined(TOO_FAR)
    most = int(min(2000, max_calls / 80) if len(null) == 1 else min(500, max_calls / 1200))  # over the nodes of each
    if most < 2 * FEWEST_EFFECTIVE:
        raise Declined("the quadrature needs more likelihood calls than max_calls leaves.")
    theta, weights = distinct(every[:: -(-len(every) // most)])
    at_null = theta.copy()
    at_null[:, columns] = list(null.values())
    shared = null_model.names if null_model else ()
    log_null = model.prior.log_density_of([n for n in model.names if n not in null and n not in shared], at_null)
    if null_model is not None:
        log_null = log_null + null_model.prior.log_density(theta[:, [model.index(name) for name in shared]])
    log_null = log_null + model.log_likelihood(at_null)

    cells = 30 if len(null) == 1 else 10
    rules = [_quadrature(every[:, column], value, cells) for column, value in zip(columns, null.values(), strict=True)]
    nodes, widths = (np.stack(np.meshgrid(*part), axis=-1).reshape(-1, len(null)) for part in zip(*rules, strict=True))
    terms = np.empty((len(nodes), len(theta)))
    for term, node in zip(terms, nodes, strict=True):
        points = theta.copy()
        points[:, columns] = node
        term[:] = model.prior.log_density(points)
        if (possible := term > -np.inf).any():
            term[possible] += model.log_likelihood(points[possible])
    terms += np.log(widths).sum(axis=1)[:, None]
    log_integrals = logsumexp(terms, axis=0)
    if np.median(terms.max(axis=0) - log_integrals) > len(null) * np.log(0.45):
        raise Declined("the nested parameters are too tightly tied to the others for the quadrature.")
    estimate = savage_dickey_conditional(log_null - log_integrals, weights)
    return Estimate(estimate.log_z, float(np.hypot(estimate.log_z_err, QUADRATURE_ERROR)), estimate.diagnostics)


def _quadrature(values: np.ndarray, null: float, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Two-point Gauss nodes and weights on cells that follow the samples, with an edge at the null."""
    inner = np.quantile(values, [0, *ndtr(np.linspace(-2.7, 2.7, cells - 1)), 1])
    beyond = np.array([0.3, 1, 2.5]) * values.std()
    edges = np.unique([*(inner[0] - beyond), *inner, *(inner[-1] + beyond)])
    edges = np.unique([*edges, np.clip(null, edges[0], edges[-1])])
    centres, halves = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    return np.concatenate([centres - halves / np.sqrt(3), centres + halves / np.sqrt(3)]), np.tile(halves, 2)
