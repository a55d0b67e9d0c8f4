"""Linear models with Gaussian errors and priors."""

from dataclasses import dataclass

import numpy as np

from nestcep.numerics.weights import log_standard_normal


@dataclass(frozen=True)
class LinearFit:
    """Posterior `coefficients` (k,) and `covariance` (k, k); `residuals` (n,); ln Z without its 2π terms."""

    coefficients: np.ndarray
    covariance: np.ndarray
    residuals: np.ndarray
    log_evidence: float


def fit_linear(design: np.ndarray, values: np.ndarray, errors: np.ndarray, prior_sd: np.ndarray) -> LinearFit:
    """values = design (n, k) · β + N(0, errors²), with β ~ N(0, prior_sd²)."""
    white = design * prior_sd / errors[:, None]
    eigenvalues, vectors = np.linalg.eigh(white.T @ white)
    precisions = 1 + np.maximum(eigenvalues, 0)
    covariance = (vectors / precisions) @ vectors.T
    scaled = covariance @ (white.T @ (values / errors))
    residuals = values - design @ (scaled * prior_sd)
    misfit = np.square(residuals / errors).sum() + scaled @ scaled + np.log(precisions).sum()
    return LinearFit(
        scaled * prior_sd,
        covariance * np.outer(prior_sd, prior_sd),
        residuals,
        -misfit / 2 - np.log(errors).sum(),
    )


def integrate_gaussian(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ln ∫ exp(−½ (βᵀAβ − 2bᵀβ + c)) dβ / (2π)^(k/2) for matrices [[A, b], [bᵀ, c]] (n, k + 1, k + 1), and their
    Cholesky factors."""
    padded = matrices.copy()
    # Rounding must not take a near-perfect fit, or nearly dependent columns, below zero.
    padding = padded[:, -1, -1] + 1
    padded[:, -1, -1] += padding
    diagonal = np.arange(matrices.shape[1] - 1)
    padded[:, diagonal, diagonal] *= 1 + 1e-14
    roots = np.linalg.cholesky(padded)
    pivots = np.diagonal(roots, axis1=1, axis2=2)
    return -np.log(pivots[:, :-1]).sum(axis=1) - (pivots[:, -1] ** 2 - padding) / 2, roots


def draw_gaussian(roots: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draws of β (n, k) from those factors and standard normal noise (n, k), and ln of their density."""
    draws, size = roots[:, -1, :-1] + noise, noise.shape[1]
    for i in reversed(range(size)):
        draws[:, i] = (draws[:, i] - (roots[:, i + 1 : size, i] * draws[:, i + 1 :]).sum(axis=1)) / roots[:, i, i]
    return draws, log_standard_normal(noise) + np.log(np.diagonal(roots, axis1=1, axis2=2)[:, :-1]).sum(axis=1)
