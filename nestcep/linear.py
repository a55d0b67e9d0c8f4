"""Weighted least squares with independent Gaussian priors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class LinearFit:
    """Posterior `coefficients` (k,) and `covariance` (k, k); `residuals` (n,); ln of the evidence, up to ln 2π terms."""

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
