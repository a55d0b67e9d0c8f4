"""Priors, as transforms of the unit interval.

An argument of a prior is a number, the name of an earlier parameter, or a function of the dictionary of
earlier parameters: ``{"tau": LogUniform(0.1, 10), "x": Normal(0, "tau"), "y": Uniform(0, lambda p: p["tau"] ** 2)}``.
A frozen `scipy.stats` distribution can stand wherever a prior can. The priors here are 15 or more times quicker than
SciPy's on a small batch (benchmarks/hand_written.py).
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from nestcep.errors import InputError
from nestcep.numerics.weights import LOG_2PI, log_standard_normal

__all__ = [
    "GPrior",
    "HalfNormal",
    "LogNormal",
    "LogUniform",
    "ModifiedJeffreys",
    "Normal",
    "Polar",
    "Prior",
    "Rayleigh",
    "Tabulated",
    "TruncatedNormal",
    "Uniform",
]

Given = Mapping[str, np.ndarray]
Argument = float | str | Callable[[Given], np.ndarray]


def to_cube(z: np.ndarray) -> np.ndarray:
    """u = Φ(z), kept off the faces of the cube, where many transforms are infinite."""
    return np.clip(ndtr(z), 1e-300, 1 - 2**-53)


def from_cube(u: np.ndarray) -> np.ndarray:
    """z = Φ⁻¹(u), always finite."""
    return ndtri(np.clip(u, 1e-300, 1 - 2**-53))


class Prior:
    """A distribution of one parameter.

    A subclass defines `quantile`, `cdf` and `log_pdf`, each of an array and the prior's arguments.
    Methods take `given`, the earlier parameters by name, each of shape (n,).
    """

    size = 1
    # Whether arrays are (n, size) rather than (n,).
    joint = False
    quantile: Callable[..., np.ndarray]
    cdf: Callable[..., np.ndarray]
    log_pdf: Callable[..., np.ndarray]
    # The scale on which "twice as wide" is meant, if it is logarithmic: ln(x + log_origin).
    log_origin: float | None = None

    def __init__(self, *arguments: Argument) -> None:
        self.arguments = arguments

    def transform(self, u: ArrayLike, given: Given | None = None) -> np.ndarray:
        """The parameter at the points `u` of the unit interval."""
        return self.from_normal(from_cube(np.asarray(u, float)), given or {})

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        """The parameter at u = Φ(z)."""
        return self.quantile(to_cube(z), *self.resolve(given))

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        """The inverse of `from_normal`."""
        return from_cube(self.cdf(x, *self.resolve(given)))

    def log_density(self, x: ArrayLike, given: Given | None = None) -> np.ndarray:
        """ln π(x); −inf outside the support."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return self.log_pdf(np.asarray(x, float), *self.resolve(given or {}))

    def resolve(self, given: Given) -> list[Any]:
        """The arguments as numbers or arrays."""
        return [given[a] if isinstance(a, str) else a(given) if callable(a) else a for a in self.arguments]

    def require(self, rule: str, holds: Callable[..., bool]) -> None:
        """Refuse constant arguments that break a rule."""
        if not any(isinstance(a, str) or callable(a) for a in self.arguments) and not holds(*self.arguments):
            raise InputError(f"{self!r} needs {rule}.")

    def __repr__(self) -> str:
        shown = ("function" if callable(a) else a if isinstance(a, str) else f"{a:g}" for a in self.arguments)
        return f"{type(self).__name__}({', '.join(shown)})"


def _within(x: np.ndarray, low: Any, high: Any, log_pdf: Any) -> np.ndarray:
    return np.where((x >= low) & (x <= high), log_pdf, -np.inf)


class Uniform(Prior):
    """Flat between `low` and `high`."""

    def __init__(self, low: Argument, high: Argument) -> None:
        super().__init__(low, high)
        self.require("finite limits with low < high", lambda low, high: -np.inf < low < high < np.inf)

    def quantile(self, u: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return low + (high - low) * u

    def cdf(self, x: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return (x - low) / (high - low)

    def log_pdf(self, x: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return _within(x, low, high, -np.log(high - low))


class LogUniform(Prior):
    """π ∝ 1/x between `low` and `high`."""

    log_origin: float = 0.0

    def __init__(self, low: Argument, high: Argument) -> None:
        super().__init__(low, high)
        self.require("finite, positive limits with low < high", lambda a, b: -self.log_origin < a < b < np.inf)

    def _span(self, low: Any, high: Any) -> np.ndarray:
        return np.log((high + self.log_origin) / (low + self.log_origin))

    def quantile(self, u: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return low + (low + self.log_origin) * np.expm1(u * self._span(low, high))

    def cdf(self, x: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return self._span(low, x) / self._span(low, high)

    def log_pdf(self, x: np.ndarray, low: Any, high: Any) -> np.ndarray:
        return _within(x, low, high, -np.log((x + self.log_origin) * self._span(low, high)))


class ModifiedJeffreys(LogUniform):
    """π ∝ 1 / (knee + x) between 0 and `high` (Gregory 2005)."""

    def __init__(self, knee: float, high: Argument) -> None:
        self.log_origin = knee
        super().__init__(0, high)

    def __repr__(self) -> str:
        return super().__repr__().replace("(0", f"({self.log_origin:g}", 1)


class Normal(Prior):
    """Gaussian with the given mean and standard deviation."""

    def __init__(self, mean: Argument, sd: Argument) -> None:
        super().__init__(mean, sd)
        self.require("a finite mean and sd > 0", lambda mean, sd: abs(mean) < np.inf and 0 < sd < np.inf)

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        mean, sd = self.resolve(given)
        return mean + sd * z

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        mean, sd = self.resolve(given)
        return (x - mean) / sd

    def log_pdf(self, x: np.ndarray, mean: Any, sd: Any) -> np.ndarray:
        return -0.5 * (((x - mean) / sd) ** 2 + LOG_2PI) - np.log(sd)


class LogNormal(Normal):
    """ln x is Gaussian with the given mean and standard deviation."""

    log_origin = 0.0

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        return np.exp(super().from_normal(z, given))

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        return super().to_normal(np.log(x), given)

    def log_pdf(self, x: np.ndarray, mean: Any, sd: Any) -> np.ndarray:
        return np.where(x > 0, super().log_pdf(np.log(x), mean, sd) - np.log(x), -np.inf)


class TruncatedNormal(Prior):
    """A Gaussian cut to the range `low` to `high`, either of which may be infinite."""

    def __init__(self, mean: Argument, sd: Argument, low: Argument = -np.inf, high: Argument = np.inf) -> None:
        super().__init__(mean, sd, low, high)
        self.require("sd > 0 and low < high", lambda mean, sd, low, high: sd > 0 and low < high)

    @staticmethod
    def _tail(mean: Any, sd: Any, low: Any, high: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A signed sd that mirrors the range into the lower tail, where Φ is precise, and ln Φ at each limit."""
        signed = np.where(low - mean > mean - high, -sd, sd)
        return signed, log_ndtr((low - mean) / signed), log_ndtr((high - mean) / signed)

    def quantile(self, u: np.ndarray, mean: Any, sd: Any, low: Any, high: Any) -> np.ndarray:
        signed, start, end = self._tail(mean, sd, low, high)
        x = mean + signed * ndtri_exp(np.logaddexp(np.log1p(-u) + start, np.log(u) + end))
        return np.clip(x, low, high)

    def cdf(self, x: np.ndarray, mean: Any, sd: Any, low: Any, high: Any) -> np.ndarray:
        signed, start, end = self._tail(mean, sd, low, high)
        top = np.maximum(start, end)
        return (np.exp(log_ndtr((x - mean) / signed) - top) - np.exp(start - top)) / (
            np.exp(end - top) - np.exp(start - top)
        )

    def log_pdf(self, x: np.ndarray, mean: Any, sd: Any, low: Any, high: Any) -> np.ndarray:
        _, start, end = self._tail(mean, sd, low, high)
        log_mass = np.maximum(start, end) + np.log1p(-np.exp(-np.abs(end - start)))
        return _within(x, low, high, -0.5 * (((x - mean) / sd) ** 2 + LOG_2PI) - np.log(sd) - log_mass)


class HalfNormal(TruncatedNormal):
    """The positive half of a zero-mean Gaussian."""

    def __init__(self, sd: Argument) -> None:
        super().__init__(0, sd, 0)


class Rayleigh(Prior):
    """π ∝ x exp(−x² / 2σ²) between 0 and `high`."""

    def __init__(self, sigma: Argument, high: Argument = np.inf) -> None:
        super().__init__(sigma, high)
        self.require("sigma > 0 and high > 0", lambda sigma, high: sigma > 0 and high > 0)

    @staticmethod
    def _mass(x: Any, sigma: Any) -> np.ndarray:
        return -np.expm1(-0.5 * (x / sigma) ** 2)

    def quantile(self, u: np.ndarray, sigma: Any, high: Any) -> np.ndarray:
        return sigma * np.sqrt(-2 * np.log1p(-u * self._mass(high, sigma)))

    def cdf(self, x: np.ndarray, sigma: Any, high: Any) -> np.ndarray:
        return self._mass(x, sigma) / self._mass(high, sigma)

    def log_pdf(self, x: np.ndarray, sigma: Any, high: Any) -> np.ndarray:
        return _within(x, 0, high, np.log(x / sigma**2 / self._mass(high, sigma)) - 0.5 * (x / sigma) ** 2)


class Tabulated(Prior):
    """A histogram: flat within each bin, with `edges` (k + 1,) and the bins' relative `masses` (k,)."""

    def __init__(self, edges: ArrayLike, masses: ArrayLike) -> None:
        super().__init__()
        self._edges, masses = np.asarray(edges, float), np.asarray(masses, float)
        if len(self._edges) != len(masses) + 1 or not (np.diff(self._edges) > 0).all() or not (masses > 0).all():
            raise InputError("Tabulated needs rising edges, and one positive mass for each bin.")
        self._levels = np.concatenate([[0], np.cumsum(masses / masses.sum())])
        self._log_pdf = np.log(masses / masses.sum() / np.diff(self._edges))

    def quantile(self, u: np.ndarray) -> np.ndarray:
        return np.interp(u, self._levels, self._edges)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return np.interp(x, self._edges, self._levels)

    def log_pdf(self, x: np.ndarray) -> np.ndarray:
        return _within(x, self._edges[0], self._edges[-1], self._log_pdf[np.searchsorted(self._edges[1:-1], x)])


class GPrior(Prior):
    """Zellner's (1986) g-prior on the k coefficients of a `design` X (n, k): Normal(0, scale² (XᵀX / n)⁻¹).

    Give it under a tuple of k names. Arrays have shape (n_points, k).
    """

    joint = True

    def __init__(self, design: ArrayLike, scale: Argument) -> None:
        super().__init__(scale)
        self.require("scale > 0", lambda scale: scale > 0)
        matrix = np.asarray(design, float)
        if matrix.ndim != 2 or np.linalg.matrix_rank(matrix) < matrix.shape[1]:
            raise InputError("GPrior needs a design of shape (rows, coefficients) with independent columns.")
        self.size = matrix.shape[1]
        self.root: np.ndarray = np.linalg.qr(matrix / np.sqrt(len(matrix)))[1]
        self.root *= np.sign(np.diag(self.root))[:, None]
        self.log_det_root = float(np.log(np.diag(self.root)).sum())
        self._inverse_root = np.linalg.inv(self.root)

    def best_scale(self, coefficients: np.ndarray) -> float:
        """The scale under which some coefficients (k,) are most probable."""
        return float(np.sqrt(np.mean(np.square(self.root @ coefficients))))

    def _scale(self, given: Given) -> np.ndarray:
        return np.reshape(self.resolve(given)[0], (-1, 1))

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        return self._scale(given) * (z @ self._inverse_root.T)

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        return x @ self.root.T / self._scale(given)

    def log_pdf(self, x: np.ndarray, scale: Any) -> np.ndarray:
        z = x @ self.root.T / np.reshape(scale, (-1, 1))
        return log_standard_normal(z) + self.log_det_root - self.size * np.log(scale)


class Polar(Prior):
    """A radius with any prior, and a uniform angle in radians, under a tuple of two names.

    They are sampled as a point in a plane, ρ² = −2 ln(1 − F(radius)), so the angle has no seam, and does not
    matter at radius zero.
    """

    size, joint = 2, True

    def __init__(self, radius: Prior) -> None:
        super().__init__()
        self.radius = as_prior(radius, "the radius")

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        radius = self.radius.from_normal(-from_cube(np.exp(-0.5 * (z[:, 0] ** 2 + z[:, 1] ** 2))), given)
        return np.column_stack([radius, np.arctan2(-z[:, 1], -z[:, 0]) + np.pi])

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        rho = np.sqrt(-2 * log_ndtr(-self.radius.to_normal(x[:, 0], given)))
        return rho[:, None] * np.column_stack([np.cos(x[:, 1]), np.sin(x[:, 1])])

    def log_density(self, x: ArrayLike, given: Given | None = None) -> np.ndarray:
        radius, angle = np.asarray(x, float).T
        return _within(angle, 0, 2 * np.pi, self.radius.log_density(radius, given) - LOG_2PI)

    def __repr__(self) -> str:
        return f"{self.radius!r} with a uniform angle"


class _Frozen(Prior):
    """A frozen `scipy.stats` distribution."""

    def __init__(self, distribution: Any) -> None:
        super().__init__()
        self.distribution = distribution
        self.log_pdf = getattr(distribution, "logpdf", None) or distribution.logpmf

    def from_normal(self, z: np.ndarray, given: Given) -> np.ndarray:
        # Each tail from its own side: Φ(z) rounds to 1 above z = 8.
        tail, upper = to_cube(-np.abs(z)), z > 0
        x = np.empty_like(tail)
        x[upper], x[~upper] = self.distribution.isf(tail[upper]), self.distribution.ppf(tail[~upper])
        return x

    def to_normal(self, x: np.ndarray, given: Given) -> np.ndarray:
        below = self.distribution.cdf(x)
        return np.where(below < 0.5, from_cube(below), -from_cube(self.distribution.sf(x)))

    def __repr__(self) -> str:
        arguments = [*map(str, self.distribution.args), *(f"{k}={v}" for k, v in self.distribution.kwds.items())]
        return f"{self.distribution.dist.name}({', '.join(arguments)})"


def as_prior(candidate: Any, name: object) -> Prior:
    """`candidate` as a Prior, if it is one or is a frozen SciPy distribution."""
    if isinstance(candidate, Prior):
        return candidate
    if hasattr(candidate, "ppf") and hasattr(candidate, "dist"):
        return _Frozen(candidate)
    raise InputError(
        f"the prior of {name!r} is {candidate!r}. Use one from nestcep.priors, such as Uniform(0, 1), "
        "or a frozen scipy.stats distribution, such as scipy.stats.beta(2, 5)."
    )
