"""Priors on a curve's coefficients. Each is Normal(0, τ² (RᵀR)⁻¹), with its own matrix R and its own prior of τ."""

from typing import Any

import numpy as np

from nestcep.priors import GPrior, Prior

# Under the decaying prior a needless order costs little evidence, so each order has these odds against the last.
DECAYING_ORDER_ODDS = 1 / 3


class Decaying(GPrior):
    """Independent, with the width τ / j for the j-th pair: a sawtooth's harmonics fall off in that way."""

    def __init__(self, order: int, scale: str) -> None:
        super().__init__(np.sqrt(2 * order) * np.diag(np.repeat(np.arange(1, order + 1), 2)), scale)


class TrainedScale(Prior):
    """τ = floor · σ / cos(πu / 2) for uniform u: the scale that makes a g-prior the expected-posterior prior.

    That prior (Pérez & Berger 2002, Biometrika 89, 491) averages the posterior of a flat prior over the smallest
    imaginary data sets, here of 2K + 2 rows, that the constant curve predicts. For a linear model it is
    β ~ Normal(0, (σ² + σ₀²) n / (2K + 2) (XᵀWX)⁻¹), with σ₀ half-Cauchy of width σ
    (Casella & Moreno 2006, JASA 101, 157).
    """

    log_origin = 0.0

    def quantile(self, u: np.ndarray, sigma: Any, floor: float) -> np.ndarray:
        return floor * sigma / np.sin(np.pi / 2 * (1 - u))

    def cdf(self, tau: np.ndarray, sigma: Any, floor: float) -> np.ndarray:
        return np.arccos(np.minimum(floor * sigma / tau, 1)) / (np.pi / 2)

    def log_pdf(self, tau: np.ndarray, sigma: Any, floor: float) -> np.ndarray:
        ratio = floor * sigma / tau
        return np.where(ratio < 1, np.log(ratio / (np.pi / 2 * tau * np.sqrt(1 - ratio**2))), -np.inf)


def _typical(errors: np.ndarray) -> float:
    """The error of a row of average weight, ⟨1 / error²⟩^(−1/2)."""
    return float(np.mean(errors**-2.0) ** -0.5)


def coefficient_prior(name: str, kind: str, design: np.ndarray, errors: np.ndarray) -> GPrior:
    """The named prior for a curve whose `design` at its own rows is (n, 2K). τ is in the rows' unit."""
    if name == "decaying":
        return Decaying(design.shape[1] // 2, f"tau_{kind}")
    if name == "expected-posterior":
        # The mean has its own prior, so the imaginary data train the coefficients about it.
        design = (design - np.average(design, axis=0, weights=errors**-2)) * (_typical(errors) / errors[:, None])
    return GPrior(np.sqrt(2) * design, f"tau_{kind}")


def trained_scale(kind: str, order: int, errors: np.ndarray) -> Prior:
    return TrainedScale(f"sigma_{kind}", _typical(errors) / np.sqrt(order + 1))
