"""A quasi-periodic Gaussian process whose cost is linear in the rows: the MEP kernel of S+LEAF (Delisle et al. 2022).

It has the dense kernel's four hyperparameters, and approximates it. With x = |Δt| / decay, ν = 2π / period and
f = 1 / (4 smoothness²), it is a Matérn 3/2 term plus oscillators at the period and at its first harmonic:

    k(Δt) = amplitude² [(1 + √3 x) exp(−√3 x) + f s(ν) + f² s(2ν) / 4] / (1 + f + f² / 4)
    s(ν) = exp(−x) [cos(ν Δt) + sin(ν |Δt|) / (ν decay)]

Each term is (1, 0) T(Δt) v for a 2 × 2 matrix with T(a + b) = T(a) T(b), so the Cholesky factor follows from a
recursion over the rows (Foreman-Mackey et al. 2017). Compiled chains cannot call S+LEAF or celerite2, so that
recursion is written here, and the tests hold it to S+LEAF.
"""

import math

import numpy as np

from nestcep.numerics.compiled import compiled, lean, sin_cos_of_cycles

TERMS = 3
RANK = 2 * TERMS
# A row of the factor holds each term's T = [[a, b], [c, a]] from the row before, as a, b, c; and then the gain W.
GAIN = 3 * TERMS
WIDTH = GAIN + RANK


@lean
def _coefficients(hyper: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """The three terms' v."""
    f, sine = 1 / (4 * hyper[3] ** 2), hyper[1] / (2 * math.pi * hyper[2])
    slow = hyper[0] ** 2 / (1 + f + f * f / 4)
    return slow, slow * math.sqrt(3) / hyper[2], slow * f, slow * f * sine, slow * f * f / 4, slow * f * f * sine / 8


def kernel(gaps: np.ndarray, amplitude: float, period: float, decay: float, smoothness: float) -> np.ndarray:
    v, gaps = _coefficients(np.array([amplitude, period, decay, smoothness])), np.abs(gaps)
    angle = 2 * np.pi * gaps / period
    waves = sum(v[2 * k] * np.cos(k * angle) + v[2 * k + 1] * np.sin(k * angle) for k in (1, 2))
    return (v[0] + v[1] * gaps) * np.exp(-np.sqrt(3) * gaps / decay) + waves * np.exp(-gaps / decay)


@lean
def _advance(row: np.ndarray, term: int, first: float, second: float) -> tuple[float, float]:
    """One term's T times a vector."""
    a, b, c = row[3 * term], row[3 * term + 1], row[3 * term + 2]
    return a * first + b * second, c * first + a * second


@lean
def factorise(time: np.ndarray, hyper: np.ndarray, white: np.ndarray, root: np.ndarray, inverse: np.ndarray) -> None:
    """The factor of k + diag(`white`) at rising times, in `root` (rows + RANK, WIDTH), and its D^−½ in `inverse`."""
    v, known = _coefficients(hyper), root[-RANK:]
    known[:] = 0.0
    for i in range(len(time)):
        row, gap = root[i], time[i] - time[max(i - 1, 0)]
        # The exponents are cut off, since subnormal numbers are a hundred times slower.
        slow, damping = math.exp(-min(math.sqrt(3) * gap / hyper[2], 100)), math.exp(-min(gap / hyper[2], 100))
        sin, cos = sin_cos_of_cycles(gap / hyper[1])
        row[0], row[1], row[2] = slow, slow * gap, 0.0
        row[3], row[4], row[5] = damping * cos, damping * sin, -damping * sin
        row[6], row[7], row[8] = damping * (1 - 2 * sin * sin), damping * 2 * sin * cos, -damping * 2 * sin * cos
        for term in range(TERMS):
            p, q = 2 * term, 2 * term + 1
            for j in range(RANK):
                known[p, j], known[q, j] = _advance(row, term, known[p, j], known[q, j])
            for j in range(RANK):
                known[j, p], known[j, q] = _advance(row, term, known[j, p], known[j, q])
        for j in range(RANK):
            row[GAIN + j] = v[j] - known[j, 0] - known[j, 2] - known[j, 4]
        variance = white[i] + max(row[GAIN] + row[GAIN + 2] + row[GAIN + 4], 0.0)
        inverse[i] = 1 / math.sqrt(variance)
        for j in range(RANK):
            row[GAIN + j] *= inverse[i]
        for j in range(RANK):
            for k in range(RANK):
                known[j, k] += row[GAIN + j] * row[GAIN + k]


@lean
def whiten(root: np.ndarray, inverse: np.ndarray, curve: np.ndarray) -> None:
    """Replace a `curve` (rows,) by L⁻¹ times it."""
    a = b = c = d = e = f = 0.0
    for i in range(len(curve)):
        row = root[i]
        (a, b), (c, d), (e, f) = _advance(row, 0, a, b), _advance(row, 1, c, d), _advance(row, 2, e, f)
        curve[i] = new = (curve[i] - a - c - e) * inverse[i]
        a, b, c = a + row[GAIN] * new, b + row[GAIN + 1] * new, c + row[GAIN + 2] * new
        d, e, f = d + row[GAIN + 3] * new, e + row[GAIN + 4] * new, f + row[GAIN + 5] * new


@compiled
def _factor(time: np.ndarray, hyper: np.ndarray, white: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    root, inverse = np.empty((len(time) + RANK, WIDTH)), np.empty(len(time))
    factorise(time, hyper, white, root, inverse)
    whiten(root, inverse, curve)
    return root[:-RANK], inverse


def leave_one_out(
    time: np.ndarray, hyper: np.ndarray, white: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """C⁻¹ r and the diagonal of C⁻¹, each (rows,): the slope and curvature of ½ χ², by the recursion run backwards."""
    root, inverse = _factor(time, hyper, white, whitened := residuals.copy())
    steps, pick = np.zeros((len(time), RANK, RANK)), np.tile([1.0, 0.0], TERMS)
    for term in range(TERMS):
        block = slice(2 * term, 2 * term + 2)
        steps[:, block, block] = root[:, 3 * term + np.array([[0, 1], [2, 0]])]
    pulled, diagonal = whitened * inverse, inverse**2
    slope, bend = np.zeros(RANK), np.zeros((RANK, RANK))
    for i in reversed(range(len(time))):
        gain = root[i, GAIN:] * inverse[i]
        pulled[i] += gain @ slope
        diagonal[i] += gain @ (bent := bend @ gain)
        bend += np.outer(pick, diagonal[i] * pick - bent) - np.outer(bent, pick)
        slope, bend = (slope - pick * pulled[i]) @ steps[i], steps[i].T @ bend @ steps[i]
    return pulled, diagonal
