"""Linear parameters under Gaussian noise and Gaussian priors, which can be integrated out exactly."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nestcep.numerics.weights import LOG_2PI


class LinearGaussian:
    """values = design · β + N(0, errors²), with independent priors β ~ N(prior_mean, prior_sd²).

    `design` is (rows, k), `values` and `errors` are (rows,), and the priors are (k,). Any of them may have a leading
    axis (n,), which makes a batch of n problems. An infinite `prior_sd` stands for a flat density of one.

    With the posterior's precision A = XᵀC⁻¹X + diag(prior_sd⁻²), and χ² at its minimum, priors included,
    `log_evidence` is ln ∫ L π dβ = −½ (χ² + ln |A| + ln |2πC|) − Σ ln prior_sd (Hogg, Price-Whelan & Leistedt 2020).
    """

    def __init__(
        self, design: ArrayLike, values: ArrayLike, errors: ArrayLike, prior_mean: ArrayLike, prior_sd: ArrayLike
    ) -> None:
        design, errors = np.asarray(design, float), np.asarray(errors, float)
        count, size = design.shape[-2:]
        errors = errors * np.ones(count)
        mean, sd = self.prior = np.multiply(prior_mean, np.ones(size)), np.multiply(prior_sd, np.ones(size))
        batch = np.broadcast_shapes(design.shape[:-2], *(np.shape(x)[:-1] for x in (values, errors, mean, sd)))
        # The priors are k more rows. QR stays exact where the normal equations would not, as with a slope in JD.
        rows, diagonal = np.zeros((*batch, count + size, size + 1)), np.arange(size)
        rows[..., :count, :-1], rows[..., :count, -1] = design / errors[..., None], values / errors
        rows[..., count + diagonal, diagonal], rows[..., count:, -1] = 1 / sd, mean / sd
        upper: Any = np.linalg.qr(rows, mode="r")
        self._set(upper, upper[..., -1, -1] ** 2, -np.log(errors).sum(axis=-1) - count * LOG_2PI / 2)

    @classmethod
    def from_gram(
        cls, gram: np.ndarray, log_norm: ArrayLike, prior_mean: np.ndarray, prior_sd: np.ndarray
    ) -> "LinearGaussian":
        """For any noise covariance C, from `gram` = [X y]ᵀ C⁻¹ [X y] (…, k + 1, k + 1) and `log_norm` = −½ ln |2πC|."""
        self, matrix, diagonal = cls.__new__(cls), gram.copy(), np.arange(gram.shape[-1] - 1)
        self.prior, precision = (prior_mean, prior_sd), prior_sd**-2.0
        # Rounding must not take nearly dependent columns, or a near-perfect fit, below zero. So both are padded.
        matrix[..., diagonal, diagonal] = (matrix[..., diagonal, diagonal] + precision) * (1 + 1e-14)
        matrix[..., -1, :-1] += precision * prior_mean
        squares = matrix[..., -1, -1] + (precision * prior_mean**2).sum(axis=-1)
        matrix[..., -1, -1] = 2 * squares + 1
        upper = np.linalg.cholesky(matrix).swapaxes(-1, -2)
        self._set(upper, upper[..., -1, -1] ** 2 - squares - 1, log_norm)
        return self

    def _set(self, upper: np.ndarray, least_squares: np.ndarray, log_norm: ArrayLike) -> None:
        """The triangle `upper` is [[R, b], [0, ·]], where A = RᵀR and the posterior's mean is R⁻¹b."""
        self._root, self._pull = upper[..., :-1, :-1], upper[..., :-1, -1]
        self._log_root = np.log(np.abs(np.diagonal(self._root, axis1=-2, axis2=-1))).sum(axis=-1)
        self._log_peak = log_norm - least_squares / 2
        log_widths = np.where(np.isinf(self.prior[1]), -LOG_2PI / 2, np.log(self.prior[1])).sum(axis=-1)
        self.log_evidence = self._log_peak - self._log_root - log_widths

    @cached_property
    def mean(self) -> np.ndarray:
        """The posterior mean of β, (…, k)."""
        return np.linalg.solve(self._root, self._pull[..., None])[..., 0]

    @cached_property
    def covariance(self) -> np.ndarray:
        """A⁻¹, (…, k, k)."""
        inverse = np.linalg.inv(self._root)
        return inverse @ inverse.swapaxes(-1, -2)

    def draw(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Posterior draws of β (…, k) from standard normal `noise` of that shape, and ln of their density."""
        draws, root = self._pull + noise, self._root
        for i in reversed(range(noise.shape[-1])):  # back-substitution, which NumPy has only for one matrix at a time
            draws[..., i] = (draws[..., i] - (root[..., i, i + 1 :] * draws[..., i + 1 :]).sum(-1)) / root[..., i, i]
        return draws, self._log_root - (np.square(noise) + LOG_2PI).sum(axis=-1) / 2

    def log_likelihood(self, beta: np.ndarray) -> np.ndarray:
        """ln L at β (…, k), without the priors."""
        from_peak = (self._root @ beta[..., None])[..., 0] - self._pull
        from_prior = (beta - self.prior[0]) / self.prior[1]
        return self._log_peak - (np.square(from_peak) - np.square(from_prior)).sum(axis=-1) / 2


class Precision(NamedTuple):
    """The inverse covariance once linear parameters are integrated out: diag(`diagonal`) − U Uᵀ, U (rows, rank)."""

    diagonal: np.ndarray
    low_rank: np.ndarray

    def weigh(self, curves: np.ndarray) -> np.ndarray:
        """Curves (m, rows) times the precision."""
        return curves * self.diagonal - curves @ self.low_rank @ self.low_rank.T

    def freed(self, curves: np.ndarray, prior_sd: ArrayLike = 1.0) -> "Precision":
        """With any multiples of the `curves` (m, rows) integrated out too, by Woodbury's identity."""
        pulled = self.weigh(curves)
        root = np.linalg.cholesky(pulled @ curves.T + np.eye(len(curves)) / np.square(prior_sd))
        return Precision(self.diagonal, np.hstack([self.low_rank, np.linalg.solve(root, pulled).T]))
