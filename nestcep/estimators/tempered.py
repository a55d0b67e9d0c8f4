"""Evidences from parallel-tempered chains. The chains are independent, so their scatter gives the errors."""

import numpy as np
from scipy.special import logsumexp

from nestcep.estimators.estimate import Estimate
from nestcep.mcmc.parallel_tempering import TemperedChains


def _estimate(chains: TemperedChains, log_z: float, per_chain: np.ndarray, bias: float = 0.0) -> Estimate:
    error = np.linalg.norm([per_chain.std(ddof=1) / np.sqrt(len(per_chain)), chains.log_possible_err, bias])
    diagnostics = {"temperatures": len(chains.betas), "discretisation_error": bias}
    return Estimate(float(log_z + chains.log_possible), float(error), diagnostics)


def _integrate(betas: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """∫ mean dβ for means (temperatures, chains), by the trapezium rule corrected with d mean / dβ = variance.

    Above the first rung it is taken in ln β, where the integrand is nearly flat.
    """
    top = means[-1].mean()
    first = betas[1] * ((means[0] + means[1]) / 2 - top) - betas[1] ** 2 / 12 * (variances[1] - variances[0])
    beta, steps = betas[1:, None], np.diff(np.log(betas[1:]))
    heights = beta * (means[1:] - top)
    slopes = heights + beta**2 * variances[1:, None]
    return top + first + steps @ (heights[1:] + heights[:-1]) / 2 - steps**2 @ np.diff(slopes, axis=0) / 12


def thermodynamic(chains: TemperedChains) -> Estimate:
    """ln Z = ∫₀¹ E_β[ln L] dβ (Gelman & Meng 1998), with the correction of Friel, Hurn & Wyse (2014).

    The error includes that of the discretisation: a third of the change when every other rung is dropped.
    """
    means, variances = chains.log_l.mean(axis=0), chains.log_l.var(axis=(0, 2))
    per_chain = _integrate(chains.betas, means, variances)
    rungs = np.unique([0, *range(len(chains.betas) - 1, 0, -2)])
    coarse = _integrate(chains.betas[rungs], means[rungs], variances[rungs])
    return _estimate(chains, per_chain.mean(), per_chain, abs(per_chain.mean() - coarse.mean()) / 3)


def stepping_stone(chains: TemperedChains) -> Estimate:
    """Z = Π E_βₖ[L^(βₖ₊₁ − βₖ)] (Xie et al. 2011), which has no discretisation error."""
    log_ratios = logsumexp(np.diff(chains.betas)[:, None] * chains.log_l[:, :-1], axis=0) - np.log(len(chains.log_l))
    pooled = logsumexp(log_ratios, axis=1, keepdims=True) - np.log(log_ratios.shape[1])
    return _estimate(chains, pooled.sum(), np.exp(log_ratios - pooled).sum(axis=0))
