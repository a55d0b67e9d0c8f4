"""The moves of the noise's settings and the linear terms, and how the settings follow a birth or a death."""

import math
from typing import NamedTuple

import numpy as np

from nestcep.model import Precision
from nestcep.numerics.compiled import lean
from nestcep.numerics.triangular import dot
from nestcep.orbits.noise import TERM_SCALE, UNUSED, Rows, set_covariance, set_linear_priors
from nestcep.orbits.sampler.mixtures import Mixtures, draw, fit_components, log_density, pack, pick
from nestcep.orbits.sampler.priors import REACH, Tables
from nestcep.orbits.sampler.walker import COVARIANCE, LINEAR, Walker, decide, set_residuals, set_settings

# The chance that all the settings move at once; and that one is drawn anew from its prior, which reaches the other
# modes of a process.
JOINT_CHANCE, REDRAW_CHANCE = 0.65, 0.2
# A mixture over a process's settings has up to so many components, and this chance of being drawn from.
MODES, MODE_CHANCE = 8, 0.7
# The settings follow a birth or death that changes χ² by more than this.
NOTICED = 5.0


class NoiseFit(NamedTuple):
    """How the noise's z is spread in earlier states: as `mean` + `slopes` ln χ² + `root` w, with w standard normal.

    `whitener` is the inverse of `root`. χ² is that of the residuals under a fixed precision, which has a `diagonal`
    (rows,) and a `low_rank` part (k, rows). With an empty diagonal, the slopes are zero. That is so for a
    Gaussian process, whose settings often have several `modes`.
    """

    mean: np.ndarray
    slopes: np.ndarray
    root: np.ndarray
    whitener: np.ndarray
    diagonal: np.ndarray
    low_rank: np.ndarray
    modes: Mixtures


def fit_noise(z: np.ndarray, residuals: np.ndarray, precision: Precision | None, rng: np.random.Generator) -> NoiseFit:
    """From states' z of the noise (n, ·) and their residuals (n, rows). Without a `precision` there are no slopes,
    but modes."""
    slopes, log_squares, fixed = np.zeros(z.shape[1]), np.zeros(len(z)), (np.empty(0), np.empty((0, 0)))
    if precision is not None:
        log_squares = np.log(np.abs(np.einsum("ij,ij->i", precision.weigh(residuals), residuals)) + 1)
        centred, fixed = log_squares - log_squares.mean(), (precision.diagonal, precision.low_rank.T.copy())
        # The constant shrinks a slope that the states hardly measure.
        slopes = centred @ z / (centred @ centred + 0.02)
    left = z - np.outer(log_squares, slopes)
    root = np.linalg.cholesky(np.cov(left.T).reshape(z.shape[1], -1) + np.eye(z.shape[1]) * 0.02 / residuals.shape[1])
    modes = pack(
        fit_components(0, z, 1, MODES, rng) if precision is None and len(z) > 20 * z.shape[1] else [], z.shape[1]
    )
    return NoiseFit(left.mean(axis=0), slopes, root, np.ascontiguousarray(np.linalg.inv(root)), *fixed, modes)


@lean
def log_squares(rows: Rows, fit: NoiseFit, walker: Walker, without: int) -> float:
    """ln χ² of what every orbit but one leaves."""
    if not len(fit.diagonal):
        return 0.0
    left, squares = walker.columns[-1], 0.0
    set_residuals(rows, walker, without, left)
    for i in range(len(left)):
        squares += fit.diagonal[i] * left[i] ** 2
    for term in range(len(fit.low_rank)):
        squares -= dot(fit.low_rank[term], left) ** 2
    return math.log(abs(squares) + 1)


@lean
def follow_noise(rows: Rows, tables: Tables, now: Walker, new: Walker, covariance: bool) -> float:
    """Follow a change of the `new` walker's z, and return ln of the ratio of its prior to the old one's."""
    log_odds = 0.0
    for index in range(len(now.z)):
        log_odds += (now.z[index] ** 2 - new.z[index] ** 2) / 2 if abs(new.z[index]) < REACH else -np.inf
    new.changed[COVARIANCE if covariance else LINEAR] = True
    if log_odds > -np.inf:
        set_settings(rows, tables, new)
        if covariance:
            set_covariance(rows, new.noise)
        else:
            set_linear_priors(rows, new.noise)
    return log_odds


@lean
def follow_squares(rows: Rows, tables: Tables, fit: NoiseFit, now: Walker, new: Walker, change: float) -> float:
    """Shift the settings for a `change` of ln χ², and return the odds of that. A planet lowers the jitters, so at
    fixed jitters neither its birth nor its death would be accepted. The shift has a Jacobian of one."""
    if abs(change) * len(rows.time) < NOTICED:
        return 0.0
    log_odds = 0.0
    for index in range(len(new.z)):
        if tables.places[index] != TERM_SCALE:
            new.z[index] += fit.slopes[index] * change
        else:  # which `redraw_term_scale` may have changed, at odds of one
            log_odds -= (now.z[index] ** 2 - new.z[index] ** 2) / 2
    return log_odds + follow_noise(rows, tables, now, new, True)


@lean
def redraw_term_scale(rows: Rows, tables: Tables, now: Walker, new: Walker, rng: np.random.Generator) -> None:
    """From its prior. A slow orbit may take over the trend."""
    for index in range(len(new.z)):
        if tables.places[index] == TERM_SCALE:
            new.z[index] = rng.standard_normal()
            follow_noise(rows, tables, now, new, False)


@lean
def _log_fitted(fit: NoiseFit, z: np.ndarray, log_squares: float, white: np.ndarray) -> float:
    """Put the w of a z into `white`, and return ln of its density."""
    total = 0.0
    for j in range(len(z)):
        white[j] = 0.0
        for k in range(j + 1):
            white[j] += fit.whitener[j, k] * (z[k] - fit.mean[k] - fit.slopes[k] * log_squares)
        total -= white[j] ** 2 / 2
    return total


@lean
def move_noise(
    rows: Rows,
    tables: Tables,
    fit: NoiseFit,
    now: Walker,
    new: Walker,
    beta: float,
    room: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """A draw from the modes, a Crank-Nicolson step of all the settings about the fit, or else a step of one."""
    choice, index = rng.random(), int(rng.random() * len(now.z))
    covariance = tables.places[index] not in (TERM_SCALE, UNUSED)
    if len(fit.modes.masks) and rng.random() < MODE_CHANCE:
        draw(fit.modes, pick(fit.modes.levels, rng.random()), new.z, room, rng)
        log_odds, covariance = log_density(fit.modes, 0, now.z, room) - log_density(fit.modes, 0, new.z, room), True
    elif choice < JOINT_CHANCE:
        squares, kept = log_squares(rows, fit, now, -1), math.sqrt(rng.random())
        log_odds, covariance = beta * _log_fitted(fit, now.z, squares, room), True
        for j in range(len(now.z)):
            room[j] = kept * room[j] + math.sqrt((1 - kept**2) / beta) * rng.standard_normal()
            log_odds += beta * room[j] ** 2 / 2
            new.z[j] = fit.mean[j] + fit.slopes[j] * squares
            for k in range(j + 1):
                new.z[j] += fit.root[j, k] * room[k]
    elif rng.random() < REDRAW_CHANCE:
        new.z[index] = rng.standard_normal()
        log_odds = (new.z[index] ** 2 - now.z[index] ** 2) / 2
    else:
        # A jitter is measured to about 1 / √rows of its z, and other settings hardly at all.
        least, log_odds = 0.7 / math.sqrt(len(rows.time)) if covariance else 0.5, 0.0
        new.z[index] += least * (1.5 / least) ** rng.random() * rng.standard_normal()
    decide(rows, now, new, beta, log_odds + follow_noise(rows, tables, now, new, covariance), rng)


@lean
def move_linear_terms(rows: Rows, now: Walker, new: Walker, beta: float, rng: np.random.Generator) -> None:
    kept = rng.random() ** 2
    for term in range(len(now.normal)):
        new.normal[term] = kept * now.normal[term] + math.sqrt(1 - kept**2) * rng.standard_normal()
    decide(rows, now, new, beta, 0.0, rng)
