"""Problems whose evidence is known exactly, or by quadrature that shares no code with nestcep.

Each has a prior transform and a likelihood of arrays (n, ndim), which every sampler in a benchmark is given.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import lgamma

import numpy as np
from scipy import integrate, stats
from scipy.special import logsumexp, ndtr, ndtri

LOG_2PI = np.log(2 * np.pi)


@dataclass(frozen=True)
class Problem:
    ndim: int
    transform: Callable
    log_likelihood: Callable
    log_z: float
    periodic: tuple = ()

    @property
    def names(self):
        return [f"x{index}" for index in range(self.ndim)]

    def model(self, name="problem", **options):
        import nestcep

        periodic = [self.names[index] for index in self.periodic]
        return nestcep.Model.from_transform(
            name, self.names, self.transform, self.log_likelihood, vectorized=True, periodic=periodic, **options
        )


def box(low, high):
    return lambda u: np.add(low, np.subtract(high, low) * u)


def log_normal(x, mean, sd):
    return -0.5 * (((x - mean) / sd) ** 2 + LOG_2PI) - np.log(sd)


def midpoints(low, high, count):
    return low + (high - low) * (np.arange(count) + 0.5) / count


def shells(ndim=5):
    """Two thin spherical shells (Feroz & Hobson 2008)."""
    centre = np.eye(ndim)[0] * 3.5

    def log_likelihood(x):
        radii = [np.linalg.norm(x - side * centre, axis=1) for side in (1, -1)]
        return np.logaddexp(*(log_normal(radius, 2, 0.1) for radius in radii))

    radial = integrate.quad(lambda r: r ** (ndim - 1) * np.exp(log_normal(r, 2, 0.1)), 1, 3)[0]
    log_area = np.log(2) + ndim / 2 * np.log(np.pi) - lgamma(ndim / 2)
    return Problem(ndim, box(-6, 6), log_likelihood, np.log(2 * radial) + log_area - ndim * np.log(12))


def eggbox():
    """Eighteen equal peaks, some cut by the prior's walls (Feroz, Hobson & Bridges 2009)."""

    def log_likelihood(x):
        return (2 + np.cos(x[:, 0] / 2) * np.cos(x[:, 1] / 2)) ** 5

    axis = np.cos(midpoints(0, 10 * np.pi, 1000) / 2)
    return Problem(2, box(0, 10 * np.pi), log_likelihood, logsumexp((2 + np.outer(axis, axis)) ** 5) - np.log(1e6))


def funnel(ndim=10):
    """Neal's funnel as a likelihood: x₀ ~ N(0, 3²) sets the variance exp(x₀) of the rest."""

    def log_likelihood(x):
        return log_normal(x[:, 0], 0, 3) + log_normal(x[:, 1:], 0, np.exp(x[:, :1] / 2)).sum(axis=1)

    def inside(v):
        return np.exp(log_normal(v, 0, 3)) * (2 * ndtr(30 / np.exp(v / 2)) - 1) ** (ndim - 1)

    high = np.array([9.0] + [30.0] * (ndim - 1))
    return Problem(
        ndim, box(-high, high), log_likelihood, np.log(integrate.quad(inside, -9, 9)[0]) - np.log(2 * high).sum()
    )


def loggamma(ndim=10):
    """Four modes with skewed, exponential tails (Beaujean & Caldwell 2013)."""
    scale, half = 1 / 30, (ndim + 2) // 2

    def log_gamma(x, centre):
        return (x - centre) / scale - np.exp((x - centre) / scale) - np.log(scale)

    def log_likelihood(x):
        first = np.logaddexp(log_gamma(x[:, 0], 1 / 3), log_gamma(x[:, 0], 2 / 3))
        second = np.logaddexp(log_normal(x[:, 1], 1 / 3, scale), log_normal(x[:, 1], 2 / 3, scale))
        rest = log_gamma(x[:, 2:half], 2 / 3).sum(axis=1) + log_normal(x[:, half:], 2 / 3, scale).sum(axis=1)
        return first + second + rest - np.log(4)

    return Problem(ndim, box(0, 1), log_likelihood, np.log1p(-stats.loggamma(1, 1 / 3, scale).cdf(0) / 2))


def regression(ndim=20):
    """A linear model with correlated regressors and Gaussian priors."""
    rng = np.random.default_rng(ndim)
    design = rng.standard_normal((100, ndim)) + rng.standard_normal((100, 1))
    data = design @ rng.standard_normal(ndim) + rng.standard_normal(100)
    log_z = stats.multivariate_normal(cov=np.eye(100) + 4 * design @ design.T).logpdf(data)
    return Problem(ndim, lambda u: 2 * ndtri(u), lambda x: log_normal(x @ design.T, data, 1).sum(axis=1), log_z)


def unequal_modes(ndim=6):
    """Three Gaussians that hold 70%, 25% and 5%, of different widths."""
    centres = np.random.default_rng(3).uniform(-5, 5, (3, ndim))
    parts = list(zip((0.7, 0.25, 0.05), centres, (0.8, 0.5, 1.0), strict=True))

    def log_likelihood(x):
        return np.logaddexp.reduce([np.log(mass) + log_normal(x, at, sd).sum(axis=1) for mass, at, sd in parts])

    return Problem(ndim, box(-10, 10), log_likelihood, -ndim * np.log(20))


def _sinusoids(frequencies, low, high, grid):
    """Sinusoids with Normal(0, 1) sine and cosine amplitudes, which the reference integrates in closed form."""
    rng, count = np.random.default_rng(5), len(frequencies)
    time = np.sort(rng.uniform(-10, 10, 40))
    data = sum(np.sin(2 * np.pi * f * time + f * 7) for f in frequencies) + 0.5 * rng.standard_normal(40)

    def transform(u):
        return np.concatenate([box(low, high)(u[..., :count]), ndtri(u[..., count:])], axis=-1)

    def basis(frequency):
        angle = 2 * np.pi * frequency[:, :, None] * time
        return np.concatenate([np.sin(angle), np.cos(angle)], axis=1)

    def log_likelihood(x):
        return log_normal(np.einsum("nk,nkt->nt", x[:, count:], basis(x[:, :count])), data, 0.5).sum(axis=1)

    columns = basis(np.stack(np.meshgrid(*[midpoints(low, high, grid)] * count), -1).reshape(-1, count)) / 0.5
    precision, projected = columns @ columns.transpose(0, 2, 1) + np.eye(2 * count), columns @ data / 0.5
    gain = (projected * np.linalg.solve(precision, projected[:, :, None])[:, :, 0]).sum(axis=1)
    marginal = log_normal(data, 0, 0.5).sum() + 0.5 * (gain - np.linalg.slogdet(precision)[1])
    return Problem(3 * count, transform, log_likelihood, logsumexp(marginal) - np.log(len(marginal)))


def unknown_frequency():
    """One sinusoid, anywhere among a hundred independent frequencies."""
    return _sinusoids([1.7], 0.05, 5, 20_000)


def swapped_sinusoids():
    """Two sinusoids with the same prior, so every mode has a twin."""
    return _sinusoids([0.3, 0.52], 0.15, 0.65, 250)


def banana(ndim=8):
    """Pairs of parameters on curved ridges."""

    def log_likelihood(x):
        return (log_normal(x[:, ::2], 0, 1) + log_normal(x[:, 1::2], x[:, ::2] ** 2, 0.3)).sum(axis=1)

    high = np.tile([5.0, 30.0], ndim // 2)
    return Problem(ndim, box(-high, high), log_likelihood, -np.log(2 * high).sum())


def heavy_tails(ndim=4):
    """Independent Cauchy distributions."""
    log_z = ndim * np.log(2 * np.arctan(100) / np.pi / 200)
    return Problem(ndim, box(-100, 100), lambda x: -np.log(np.pi * (1 + x * x)).sum(axis=1), log_z)


def walls(ndim=6):
    """Exponential peaks against the prior's walls, a region of −inf, and ln L near −1e5."""

    def log_likelihood(x):
        return np.where(x[:, 0] < x[:, 1], -1e5 - 50 * x.sum(axis=1), -np.inf)

    return Problem(ndim, box(0, 1), log_likelihood, -1e5 - ndim * np.log(50) - np.log(2))


def seam(ndim=4):
    """Angles whose peaks straddle the ends of their range."""
    log_z = ndim * np.log(integrate.quad(lambda a: np.exp(30 * np.cos(a) - 30), -np.pi, np.pi)[0] / (2 * np.pi))
    return Problem(ndim, box(0, 2 * np.pi), lambda x: (30 * np.cos(x - 0.05) - 30).sum(axis=1), log_z, (*range(ndim),))


def plateaus(ndim=3):
    """Nested cubes of constant likelihood."""
    sides, heights = np.array([1, 0.5, 0.2, 0.08]), np.array([0.0, 3, 7, 10])

    def log_likelihood(x):
        return heights[(2 * np.abs(x - 0.5).max(axis=1)[:, None] < sides[1:]).sum(axis=1)]

    return Problem(ndim, box(0, 1), log_likelihood, np.log(-np.diff(sides**ndim, append=0) @ np.exp(heights)))


def correlated(ndim=30):
    """A Gaussian whose axes span a factor of 30, in a wide box."""
    rng = np.random.default_rng(ndim)
    widths = np.geomspace(0.03, 1, ndim)
    whitener = np.linalg.qr(rng.standard_normal((ndim, ndim)))[0] / widths
    constant = -np.log(widths).sum() - ndim / 2 * LOG_2PI
    return Problem(
        ndim, box(-10, 10), lambda x: constant - 0.5 * np.square((x - 1) @ whitener).sum(axis=1), -ndim * np.log(20)
    )


def spike(ndim=4, width=0.01, offset=0.0):
    """Half the evidence in a base of width 1, half in a spike `offset` base widths from its centre."""
    centre = np.eye(ndim)[0] * offset

    def log_likelihood(x):
        return np.logaddexp(log_normal(x, 0, 1).sum(axis=1), log_normal(x, centre, width).sum(axis=1)) - np.log(2)

    return Problem(ndim, box(-10, 10), log_likelihood, -ndim * np.log(20))


PROBLEMS = {
    "eggbox": eggbox,
    "unknown frequency": unknown_frequency,
    "plateaus": plateaus,
    "heavy tails": heavy_tails,
    "seam": seam,
    "spike": spike,
    "shells": shells,
    "unequal modes": unequal_modes,
    "swapped sinusoids": swapped_sinusoids,
    "walls": walls,
    "banana": banana,
    "funnel": funnel,
    "LogGamma": loggamma,
    "regression": regression,
    "correlated": correlated,
}
