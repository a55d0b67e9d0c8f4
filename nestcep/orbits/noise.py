"""The likelihood of what the orbits leave: linear terms, plus noise that is Gaussian, Student-t or correlated.

The linear terms β are drawn from a density g that is their conditional posterior if the noise is Gaussian, and close to
it otherwise. So L π(β) / g(β) is the collapsed likelihood, or an unbiased estimate of it.
"""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nestcep.numerics.compiled import compiled, lean
from nestcep.numerics.triangular import cholesky, copy, dot, log_product, solve_lower, solve_upper
from nestcep.numerics.weights import LOG_2PI
from nestcep.orbits import dense_process, linear_process


class Setting(IntEnum):
    """The places of the noise's settings. The process has four, and there is a jitter for each instrument."""

    UNUSED, ERROR_SCALE, TERM_SCALE, DEGREES, PROCESS, JITTERS = 0, 1, 2, 3, 4, 8


class Covariance(IntEnum):
    """A fixed process with one jitter is white once it has been `ROTATED`."""

    WHITE, ROTATED, DENSE, LINEAR_COST = range(4)


# Compiled code takes them as plain numbers.
UNUSED, ERROR_SCALE, TERM_SCALE, DEGREES, PROCESS, JITTERS = map(int, Setting)
WHITE, ROTATED, DENSE, LINEAR_COST = map(int, Covariance)
# Student-t noise reweighs the rows so many times, which brings g within a tenth of its width of the peak.
REWEIGHINGS = 3


class Rows(NamedTuple):
    """The data, each (rows,), at rising times. A row's white variance is (error scale × error)² + jitter².

    The linear terms have a `design` (k, rows) and priors about zero of these `widths` (k,), times the term scale where
    they are `scaled`. An infinite width is a uniform prior between the `limits` (2, k). `settings` holds the fixed
    settings; infinite degrees of freedom make the noise Gaussian. A `rotation` has the eigenvectors of the covariance
    without its jitter as rows, and that covariance has these `eigenvalues`.
    """

    time: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    instrument: np.ndarray
    design: np.ndarray
    widths: np.ndarray
    scaled: np.ndarray
    limits: np.ndarray
    settings: np.ndarray
    covariance: int = WHITE
    rotation: np.ndarray = np.empty((0, 0))
    eigenvalues: np.ndarray = np.empty(0)


class Whitening(NamedTuple):
    """What follows from the `settings`. The covariance's factor is `root` and `inverse`. `design` is whitened, and
    `trusted` is that times each row's `trust`, which is 1 in Gaussian noise. g has the precision L Lᵀ, L being
    `linear_root`, and tails that are longer by `tails`. `logs` holds the constants of ln L and of ln(π / g)."""

    settings: np.ndarray
    root: np.ndarray
    inverse: np.ndarray
    design: np.ndarray
    trust: np.ndarray
    trusted: np.ndarray
    gram: np.ndarray
    precisions: np.ndarray
    linear_root: np.ndarray
    tails: np.ndarray
    logs: np.ndarray
    work: np.ndarray


def noise_settings(instruments: int) -> np.ndarray:
    """Those of Gaussian noise with the stated errors."""
    settings = np.zeros(JITTERS + instruments)
    settings[[ERROR_SCALE, DEGREES]] = 1, np.inf
    return settings


def new_whitening(rows: Rows) -> Whitening:
    (terms, count), padded = rows.design.shape, (len(rows.time) + 3) // 4 * 4
    shapes = {DENSE: (padded + 3, padded), LINEAR_COST: (count + linear_process.RANK, linear_process.WIDTH)}
    root, square, wide = shapes.get(rows.covariance, (0, 0)), (terms, terms), (terms, count)
    sizes = len(rows.settings), root, padded, wide, count, wide, square, terms, square, terms, 2, count
    return Whitening(*(np.zeros(size) for size in sizes))  # type: ignore[call-overload]


@lean
def whiten(rows: Rows, noise: Whitening, curve: np.ndarray) -> None:
    """Replace a `curve` (rows,) by one whose noise has unit scale and no correlation."""
    if rows.covariance == DENSE:
        dense_process.whiten(rows.time, noise.settings[PROCESS:JITTERS], noise.root, noise.inverse, curve)
    elif rows.covariance == LINEAR_COST:
        linear_process.whiten(noise.root, noise.inverse, curve)
    else:
        if rows.covariance == ROTATED:
            copy(curve, noise.work)
            for i in range(len(curve)):
                curve[i] = dot(rows.rotation[i], noise.work)
        for i in range(len(curve)):
            curve[i] *= noise.inverse[i]


@lean
def set_covariance(rows: Rows, noise: Whitening) -> None:
    """Follow a change of any of the settings."""
    settings, white, count = noise.settings, noise.work, len(rows.time)
    for i in range(count):
        own = rows.eigenvalues[i] if rows.covariance == ROTATED else (settings[ERROR_SCALE] * rows.errors[i]) ** 2
        white[i] = own + settings[JITTERS + rows.instrument[i]] ** 2
    if rows.covariance == DENSE:
        dense_process.factorise(rows.time, settings[PROCESS:JITTERS], white, noise.root, noise.inverse)
    elif rows.covariance == LINEAR_COST:
        linear_process.factorise(rows.time, settings[PROCESS:JITTERS], white, noise.root, noise.inverse)
    else:
        for i in range(count):
            noise.inverse[i] = 1 / math.sqrt(white[i])
    nu, height = settings[DEGREES], -LOG_2PI / 2
    if nu < np.inf:
        height = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu * math.pi) / 2
    noise.logs[0] = log_product(noise.inverse[:count]) + count * height
    copy(rows.design, noise.design)
    for term in range(len(rows.design)):
        whiten(rows, noise, noise.design[term])
    set_gram(rows, noise)


@lean
def set_gram(rows: Rows, noise: Whitening) -> None:
    """Follow a change of the rows' trust."""
    for term in range(len(rows.design)):
        support = 0.0
        for i in range(len(rows.time)):
            noise.trusted[term, i] = noise.design[term, i] * noise.trust[i]
            support += rows.design[term, i] != 0
        # The mean of n Student-t rows has n (ν + 1) − 1 degrees of freedom, whose quantiles go as x + x³ / 4 of those.
        noise.tails[term] = 0.4 / (support * (noise.settings[DEGREES] + 1) - 1)
        for other in range(term + 1):
            noise.gram[term, other] = dot(noise.trusted[term], noise.trusted[other])
    set_linear_priors(rows, noise)


@lean
def set_linear_priors(rows: Rows, noise: Whitening) -> None:
    """Follow a change of the term scale."""
    copy(noise.gram, noise.linear_root)
    heights = 1.0
    for term in range(len(rows.design)):
        width = rows.widths[term] * (noise.settings[TERM_SCALE] + 1e-6 if rows.scaled[term] else 1.0)
        noise.precisions[term] = 1 / width**2
        noise.linear_root[term, term] += noise.precisions[term]
        heights *= (
            1 / width if width < np.inf else math.sqrt(2 * math.pi) / (rows.limits[1, term] - rows.limits[0, term])
        )
    noise.logs[1] = math.log(heights) - cholesky(noise.linear_root, len(rows.design))


@lean
def log_likelihood(noise: Whitening, linear: np.ndarray, left: np.ndarray) -> float:
    """ln L of whitened residuals `left` (rows,), from which this takes the `linear` terms."""
    for term in range(len(linear)):
        size = linear[term]
        for i in range(len(left)):
            left[i] -= size * noise.design[term, i]
    nu = noise.settings[DEGREES]
    if nu == np.inf:
        return noise.logs[0] - dot(left, left) / 2
    for i in range(len(left)):
        noise.work[i] = min(1 + left[i] ** 2 / nu, 1e19)
    return noise.logs[0] - (nu + 1) / 2 * log_product(noise.work)


@lean
def weigh(noise: Whitening, normal: np.ndarray, linear: np.ndarray, left: np.ndarray) -> float:
    """Draw the `linear` terms from g by standard `normal` numbers, and return ln(L π / g), for whitened residuals
    `left`. The limits of a uniform prior are not looked at."""
    log_ratio, stretch = noise.logs[1], 1.0
    for i in range(len(left)):
        noise.work[i] = left[i] * noise.trust[i]
    for term in range(len(linear)):
        linear[term] = dot(noise.trusted[term], noise.work)
    solve_lower(noise.linear_root, linear)
    for term in range(len(linear)):
        cubic = noise.tails[term] * normal[term] ** 2
        linear[term] += normal[term] * (1 + cubic)
        stretch *= 1 + 3 * cubic
    solve_upper(noise.linear_root, linear)
    for term in range(len(linear)):
        log_ratio += (normal[term] ** 2 - noise.precisions[term] * linear[term] ** 2) / 2
    return log_ratio + math.log(stretch) + log_likelihood(noise, linear, left)


@lean
def student_trust(nu: float, squares: Any) -> Any:
    """The root of a Student-t row's weight, at a squared residual over its squared scale.

    Iteratively reweighted least squares has the weight (ν + 1) / (ν + r²). That overstates the row's information by
    (ν + 3) / (ν + 1) (Lange, Little & Taylor 1989).
    """
    return (nu + 1) / np.sqrt((nu + 3) * (nu + squares))


@lean
def set_trust(
    rows: Rows, noise: Whitening, residuals: np.ndarray, linear: np.ndarray, zeros: np.ndarray, left: np.ndarray
) -> None:
    """Follow new settings, and give each row the trust that its residual earns. The last three are room to work."""
    noise.trust[:] = 1.0
    set_covariance(rows, noise)
    nu = noise.settings[DEGREES]
    for _ in range(REWEIGHINGS if nu < np.inf else 0):
        for i in range(len(left)):
            left[i] = residuals[i] * noise.inverse[i]
        zeros[:] = 0.0
        weigh(noise, zeros, linear, left)
        for i in range(len(left)):
            noise.trust[i] = student_trust(nu, left[i] ** 2)
        set_gram(rows, noise)


@compiled
def evaluate(
    rows: Rows, noise: Whitening, settings: np.ndarray, residuals: np.ndarray, linear: np.ndarray, draw: bool
) -> np.ndarray:
    """ln L (n,) for `settings` (n, ·), `residuals` (n, rows) and `linear` terms (n, k). If told to `draw`, it takes
    `linear` as standard normal numbers, replaces them by draws from g, and gives ln(L π / g)."""
    logs, left = np.empty(len(settings)), np.empty(len(rows.time))
    normal, room = np.empty(len(rows.design)), np.empty(len(rows.design))
    for point in range(len(settings)):
        copy(settings[point], noise.settings)
        set_trust(rows, noise, residuals[point], room, normal, left)
        copy(residuals[point], left)
        whiten(rows, noise, left)
        copy(linear[point], normal)
        logs[point] = weigh(noise, normal, linear[point], left) if draw else log_likelihood(noise, normal, left)
    return logs
