"""Arithmetic on weighted samples."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

LOG_2PI = float(np.log(2 * np.pi))
PARETO_LIMIT = 0.7


def log_sum(log_w: np.ndarray) -> float:
    """ln Σ exp(log_w); several times quicker than SciPy's on short arrays."""
    top = log_w.max()
    return float(top + np.log(np.exp(log_w - top).sum())) if np.isfinite(top) else float(top)


def normalise(log_w: np.ndarray) -> np.ndarray:
    """Weights that sum to one; equal ones if all are zero."""
    weights = np.exp(log_w - top) if (top := log_w.max()) > -np.inf else np.ones(len(log_w))
    return weights / weights.sum()


def effective_size(log_w: np.ndarray) -> float:
    """(Σw)² / Σw² (Kish 1965); zero if every weight is zero."""
    return float(1 / np.square(normalise(log_w)).sum()) if log_w.max() > -np.inf else 0.0


def power_for_size(log_w: np.ndarray, size: float, most: float = 1.0) -> float:
    """The largest p ≤ `most` at which the weights wᵖ keep an effective size of `size`."""
    finite = log_w[log_w > -np.inf]
    size = min(size, 0.9 * len(finite))
    if effective_size(most * finite) >= size:
        return most
    return float(np.exp(brentq(lambda p: effective_size(np.exp(p) * finite) - size, -700, np.log(most), xtol=0.01)))


def resample(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` indices by systematic resampling, shuffled."""
    edges = np.cumsum(weights)
    return rng.permutation(np.searchsorted(edges, edges[-1] * (np.arange(size) + rng.random()) / size))


def quantile(values: np.ndarray, weights: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """Weighted quantiles, interpolated between the samples."""
    order = np.argsort(values)
    order = order[weights[order] > 0]
    midpoints = np.cumsum(weights[order]) - weights[order] / 2
    return np.interp(np.asarray(levels) * weights.sum(), midpoints, values[order])


def log_uniform(low: float, high: float, size: int, rng: np.random.Generator) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def log_standard_normal(z: np.ndarray) -> np.ndarray:
    """ln N(z; 0, I) of points (n, ndim)."""
    return -0.5 * (np.einsum("ij,ij->i", z, z) + z.shape[1] * LOG_2PI)


def pareto_k(log_w: np.ndarray) -> float:
    """The shape of a generalised Pareto fit to the largest weights (Zhang & Stephens 2009; Vehtari et al. 2024).

    Above 0.7, their mean and its error cannot be trusted. Every run needs this, and importing ArviZ for it
    would take longer than most runs do.
    """
    size = int(np.ceil(min(np.sum(log_w > -np.inf) / 5, 3 * np.sqrt(len(log_w)))))  # zero weights have no tail
    if size < 5:
        return np.inf
    largest = np.exp(np.sort(np.partition(log_w, -size - 1)[-size - 1 :]) - log_w.max())
    excess = largest[1:] - largest[0]
    quartile = excess[int(size / 4 + 0.5) - 1]
    if quartile < 1e-12:  # a flat top, or a handful of draws that hold all the weight
        return 0.0 if largest[0] > 0.5 else np.inf
    count = 30 + int(np.sqrt(size))
    rates = 1 / excess[-1] + (1 - np.sqrt(count / (np.arange(count) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-rates[:, None] * excess).mean(axis=1)
    rate = normalise(size * (np.log(-rates / shapes) - shapes - 1)) @ rates
    return float((size * np.log1p(-rate * excess).mean() + 5) / (size + 10))


def log_mean(log_values: np.ndarray) -> float:
    return log_sum(log_values) - float(np.log(len(log_values)))
