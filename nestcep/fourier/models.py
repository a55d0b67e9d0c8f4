"""value = mean + Σ aⱼ cos jθ + bⱼ sin jθ + N(0, (σ · error)²), with the Cepheid model's g-prior on (a, b)."""

from functools import partial

import numpy as np

from nestcep.fourier.curve import Curve
from nestcep.model import Collapsed, Model
from nestcep.numerics import harmonics
from nestcep.numerics.weights import LOG_2PI, log_standard_normal
from nestcep.priors import GPrior, LogUniform, Normal


class _Diagonalised:
    """The linear parameters' posterior, in coordinates w where the harmonics' prior and data are both diagonal. Only
    the mean is tied to the others, so a point costs a sum over the harmonics and no factorisation. That is 11 to 59
    times quicker than a `LinearGaussian` at orders 4 to 30 (benchmarks/hand_written.py).

    `white` holds the rows over their errors: ones, harmonics, and values less the mean's prior mean.
    """

    def __init__(self, white: np.ndarray, root: np.ndarray, mean_sd: float) -> None:
        unit = np.linalg.solve(root.T, white[:, 1:-1].T)
        self.sizes, vectors = np.linalg.eigh(unit @ unit.T)
        self.to_harmonics, self.mean_sd, ends = np.linalg.solve(root, vectors), mean_sd, white[:, [0, -1]]
        self.with_mean, self.with_data = (vectors.T @ unit @ ends).T
        self.ends = (ends.T @ ends)[np.triu_indices(2)]
        self.products = np.column_stack([self.with_mean**2, self.with_mean * self.with_data, self.with_data**2])

    def _solve(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        """The precisions of w (n, harmonics); and with w integrated out, the mean's precision and value, and χ²."""
        weight = points[:, :1] ** -2
        precisions = self.sizes * weight + points[:, 1:2] ** -2
        own, pull, squares = (weight * (self.ends - weight / precisions @ self.products)).T
        own = own + self.mean_sd**-2
        return precisions, own, pull / own, squares - pull**2 / own

    def log_integral(self, points: np.ndarray) -> np.ndarray:
        """ln ∫ exp(−χ² / 2) over the linear parameters' prior."""
        precisions, own, _, squares = self._solve(points)
        log_det = np.log(precisions * points[:, 1:2] ** 2).sum(axis=1) + np.log(own * self.mean_sd**2)
        return -(log_det + squares) / 2

    def draw(self, points: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the harmonics, and ln of their density."""
        precisions, own, mean, _ = self._solve(points)
        mean = (mean + noise[:, 0] / np.sqrt(own))[:, None]
        w = (self.with_data - self.with_mean * mean) / (points[:, :1] ** 2 * precisions)
        w += noise[:, 1:] / np.sqrt(precisions)
        log_det = (np.log(precisions).sum(axis=1) + np.log(own)) / 2 - np.linalg.slogdet(self.to_harmonics)[1]
        return np.hstack([mean, w @ self.to_harmonics.T]), log_standard_normal(noise) + log_det


def _without_nuisance(white: np.ndarray, curve: Curve) -> tuple[np.ndarray, float]:
    """Integrate out the curve's nuisance terms, which add σ² C Cᵀ to the covariance of the `white` rows.

    With C = U S Vᵀ, this returns (1 + C Cᵀ)^(−½) · white, and ½ ln |1 + C Cᵀ|.
    """
    if curve.nuisance is None:
        return white, 0.0
    directions, sizes = curve.nuisance_directions
    shrunk = (1 - (1 + sizes**2) ** -0.5)[:, None] * (directions.T @ white)
    return white - directions @ shrunk, float(np.log1p(sizes**2).sum() / 2)


class _Likelihood:
    """Functions of points (n, 2) that hold σ and τ, followed for some by the mean and the harmonics."""

    def __init__(self, curve: Curve, order: int) -> None:
        self.curve, self.order, series = curve, order, curve.series
        self.centre, mean_sd = float(np.median(series.value)), 10 * series.value.std()
        design = self.design(series.time)
        self.mean_prior, self.g_prior = Normal(self.centre, mean_sd), GPrior(np.sqrt(2) * design[:, 1:], "tau")
        white = np.column_stack([design, series.value - self.centre]) / curve.errors[:, None]
        white, log_volume = _without_nuisance(white, curve)
        self.gram, self.log_constant = white.T @ white, -(np.log(curve.errors) + LOG_2PI / 2).sum() - log_volume
        self.linear = _Diagonalised(white, self.g_prior.root, mean_sd)
        self.lower = _Diagonalised(np.delete(white, [-3, -2], axis=1), self.g_prior.root[:-2, :-2], mean_sd)

    def design(self, time: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones(len(time)), harmonics.columns(self.curve.angle(time), self.order)])

    def _log_norm(self, points: np.ndarray) -> np.ndarray:
        return self.log_constant - len(self.curve.errors) * np.log(points[:, 0])

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return self._log_norm(points) + self.linear.log_integral(points)

    def log_null_ratio(self, points: np.ndarray) -> np.ndarray:
        """The top pair's conditional posterior density at zero over its prior's, by Bayes' theorem."""
        return self.lower.log_integral(points) - self.linear.log_integral(points)

    def draw(self, points: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        linear, log_g = self.linear.draw(points, noise)
        linear[:, 0] += self.centre
        log_prior = self.mean_prior.log_density(linear[:, 0])
        log_prior = log_prior + self.g_prior.log_density(linear[:, 1:], {"tau": points[:, 1]})
        return linear, self.full(np.hstack([points, linear])) + log_prior - log_g

    def full(self, points: np.ndarray) -> np.ndarray:
        signed = np.column_stack([points[:, 2] - self.centre, points[:, 3:], -np.ones(len(points))])
        return self._log_norm(points) - ((signed @ self.gram) * signed).sum(axis=1) / (2 * points[:, 0] ** 2)

    def predict(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        return points[:, 2:] @ self.design(np.asarray(time, float)).T

    def pointwise(self, points: np.ndarray) -> np.ndarray:
        series, widths = self.curve.series, points[:, :1] * self.curve.errors
        return -(((series.value - self.predict(points, series.time)) / widths) ** 2 + LOG_2PI) / 2 - np.log(widths)

    def start(self) -> np.ndarray:
        """σ and τ of the least-squares fit."""
        fit = np.linalg.solve(self.gram[:-1, :-1], self.gram[:-1, -1])
        misfit = max(self.gram[-1, -1] - fit @ self.gram[:-1, -1], 0) / (len(self.curve.errors) - len(fit))
        return np.array([np.sqrt(misfit), np.linalg.norm(self.g_prior.root @ fit[1:]) / np.sqrt(len(fit) - 1)])


def _harmonic(points: np.ndarray, j: int) -> np.ndarray:
    """Aⱼ exp(iφⱼ) of the cosine series Aⱼ cos(jθ + φⱼ)."""
    return points[:, 2 * j + 1] - 1j * points[:, 2 * j + 2]


def _amplitude(points: np.ndarray) -> np.ndarray:
    return np.abs(_harmonic(points, 1))


def _ratio(j: int, points: np.ndarray) -> np.ndarray:
    return np.abs(_harmonic(points, j)) / _amplitude(points)


def _phase_difference(j: int, points: np.ndarray) -> np.ndarray:
    return np.angle(_harmonic(points, j) / _harmonic(points, 1) ** j) % (2 * np.pi)


def fourier_models(curve: Curve, labels: dict[str, int]) -> list[Model]:
    """The model of one order, with Rⱼ₁ = Aⱼ / A₁ and φⱼ₁ = φⱼ − jφ₁ (Simon & Lee 1981)."""
    order, scatter = labels["order"], curve.series.value.std()
    likelihood = _Likelihood(curve, order)
    limits = np.array([[1e-3, 1e-3 * scatter], [max(100, 3 * scatter / np.median(curve.errors)), 10 * scatter]])
    derived = {"A1": _amplitude}
    for j in range(2, min(order, 3) + 1):
        derived |= {f"R{j}1": partial(_ratio, j), f"phi{j}1": partial(_phase_difference, j)}
    model = Model(
        f"order {order}",
        {"sigma": LogUniform(*limits[:, 0]), "tau": LogUniform(*limits[:, 1])},
        likelihood,
        vectorized=True,
        derived=derived,
        pointwise=likelihood.pointwise,
        predict=likelihood.predict,
        starts=np.clip(likelihood.start(), 1.5 * limits[0], limits[1] / 1.5),
        collapsed=Collapsed(("mean", *harmonics.names("ab", order)), likelihood.draw, likelihood.full),
        nests={f"order {order - 1}": likelihood.log_null_ratio},
        labels=labels,
    )
    return [model]
