"""Gaussian-process regression and classification (Rasmussen & Williams 2006, chapters 2, 3 and 5).

Points x (n, ndim) are whitened, so that those of interest scatter by about one along each axis. The common libraries
learn a scale for each axis but no rotation, and a tuning that goes on from the last one is what keeps this quick.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from scipy.special import expit

# The limits on ln of the kernel's four scales, and their values before any fit.
LOG_LIMITS = np.log([(0.03, 1000), (0.03, 3), (0.01, 3), (0.003, 1)])
FIRST_LOGS = np.log([3, 0.5, 0.3, 0.1])
# The prior width of each entry of the stretch. With a wider one, few calls are explained by too few directions.
STRETCH_WIDTH = 0.3
# Newton's method for a classifier takes so many steps. Its log odds have a quadratic part and a smooth part of these
# sizes, and the second varies at this rate.
CLASSIFIER_STEPS, LOG_ODDS, CLASSIFIER_RATE = 8, (30.0, 10.0), 0.7


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between points (n, ndim) and (m, ndim). One matrix product makes it several times quicker than SciPy's."""
    left = np.column_stack([-2 * first, np.square(first).sum(axis=1), np.ones(len(first))])
    squares = left @ np.column_stack([second, np.ones(len(second)), np.square(second).sum(axis=1)]).T
    return np.maximum(squares, 0, out=squares)


def _likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """1 / (1 + distance²), which is a sum of Gaussian kernels of all lengths."""
    squares = squared_distances(first, second)
    squares += 1
    return np.reciprocal(squares, out=squares)


def _factor(covariance: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, bool]:
    """The Cholesky factor of a covariance with noise, which is never so small that rounding could undo it."""
    noisy = covariance + np.diag(variances + 1e-9 * np.diag(covariance))
    return cho_factor(noisy.T, lower=True, overwrite_a=True, check_finite=False)


@dataclass(frozen=True)
class Kernel:
    """k(x, x′) = a² / (1 + |(x − x′) M|²), with the metric M = c (I + `stretch`) / √ndim.

    The stretch (ndim, ndim) lets a function vary quickly in a few directions and slowly in the rest. A value's noise
    is √(s² + t² doubt²), where the caller gives each value's doubt. `logs` holds ln of a, c, s and t.
    """

    logs: np.ndarray
    stretch: np.ndarray

    @classmethod
    def round(cls, ndim: int) -> "Kernel":
        return cls(FIRST_LOGS, np.zeros((ndim, ndim)))

    @property
    def variance(self) -> float:
        return float(np.exp(2 * self.logs[0]))

    @property
    def rate(self) -> float:
        return float(np.exp(self.logs[1]) / np.sqrt(len(self.stretch)))

    @property
    def metric(self) -> np.ndarray:
        return self.rate * (np.eye(len(self.stretch)) + self.stretch)

    def noise(self, doubts: np.ndarray) -> np.ndarray:
        """The two parts (2, n) of the noise's variance."""
        return np.exp(2 * self.logs[2:, None]) * [np.ones(len(doubts)), doubts**2]

    def cost(self, x: np.ndarray, y: np.ndarray, doubts: np.ndarray) -> tuple[float, np.ndarray]:
        """−ln of the kernel's posterior, given values y (n,); and its gradient in `logs` and then `stretch`."""
        mapped, noise = x @ self.metric, self.noise(doubts)
        likeness = _likeness(mapped, mapped)
        root = _factor(self.variance * likeness, noise.sum(axis=0))
        weights, inverse = cho_solve(root, y, check_finite=False), np.tril(dpotri(root[0], lower=True)[0])
        # Twice the gradient with respect to the covariance.
        slope = inverse + np.tril(inverse, -1).T - np.outer(weights, weights)
        pulls = self.variance * slope * likeness**2
        by_metric = 2 * x.T @ (pulls @ mapped - pulls.sum(axis=1)[:, None] * mapped)
        by_scales = [self.variance * np.vdot(slope, likeness), np.vdot(by_metric, self.metric)]
        by_stretch = self.rate * by_metric + self.stretch / STRETCH_WIDTH**2
        cost = y @ weights / 2 + np.log(np.diag(root[0])).sum() + np.square(self.stretch / STRETCH_WIDTH).sum() / 2
        return float(cost), np.concatenate([by_scales, noise @ np.diag(slope), by_stretch.ravel()])

    def tuned(self, x: np.ndarray, y: np.ndarray, doubts: np.ndarray, trials: int) -> "Kernel":
        """The kernel after about so many trials at lowering its `cost`."""

        def at(numbers: np.ndarray) -> Kernel:
            return Kernel(numbers[: len(self.logs)], numbers[len(self.logs) :].reshape(self.stretch.shape))

        def cost_per_value(numbers: np.ndarray) -> tuple[float, np.ndarray]:
            cost, gradient = at(numbers).cost(x, y, doubts)
            return cost / len(y), gradient / len(y)

        start, limits = np.append(self.logs, self.stretch), [*LOG_LIMITS, *[(None, None)] * self.stretch.size]
        return at(minimize(cost_per_value, start, jac=True, bounds=limits, options={"maxfun": trials, "maxls": 4}).x)


class Regression:
    """The process's mean, given values y (n,) and their `doubts` (n,) at the points x."""

    def __init__(self, kernel: Kernel, x: np.ndarray, y: np.ndarray, doubts: np.ndarray) -> None:
        self.kernel, self.mapped = kernel, x @ kernel.metric
        root = _factor(kernel.variance * _likeness(self.mapped, self.mapped), kernel.noise(doubts).sum(axis=0))
        self.weights = kernel.variance * cho_solve(root, y, check_finite=False)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _likeness(x @ self.kernel.metric, self.mapped) @ self.weights


class Classifier:
    """ln of the odds that a point's label is true, by Laplace's approximation, given `labels` (n,) at the points x."""

    def __init__(self, x: np.ndarray, labels: np.ndarray) -> None:
        self.x, log_odds = x, np.zeros(len(x))
        covariance = self._covariance(x)
        for _ in range(CLASSIFIER_STEPS):
            chance = expit(log_odds)
            variances = 1 / np.maximum(chance * (1 - chance), 1e-4)
            self.weights = cho_solve(_factor(covariance, variances), log_odds + (labels - chance) * variances)
            log_odds = covariance @ self.weights

    def _covariance(self, x: np.ndarray) -> np.ndarray:
        (quadratic, smooth), rate = LOG_ODDS, CLASSIFIER_RATE / np.sqrt(x.shape[1])
        return (quadratic * (1 + x @ self.x.T / x.shape[1])) ** 2 + smooth**2 * _likeness(rate * x, rate * self.x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._covariance(x) @ self.weights
