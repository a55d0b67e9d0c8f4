"""The quasi-periodic Gaussian process (Rajpaul et al. 2015; Nelson et al. 2020):

    k(Δt) = amplitude² exp(−½ [sin²(π Δt / period) / smoothness² + Δt² / decay²])

celerite2 cannot represent this kernel, and george and tinygp take one set of hyperparameters a call, so the
factorisation is done here: batched, and skipping the pairs of times too far apart to be correlated.
"""

import math

import numpy as np

from nestcep.compiled import compiled, inlined, sin_cos_of_cycles

HYPERPARAMETERS = ("amplitude", "period", "decay", "smoothness")
# In decay times: the kernel is below 1e-13 of its peak beyond this.
REACH = 7.75


def covariance(time: np.ndarray, amplitude: float, period: float, decay: float, smoothness: float) -> np.ndarray:
    gaps = time[:, None] - time
    return amplitude**2 * np.exp(-0.5 * ((np.sin(np.pi * gaps / period) / smoothness) ** 2 + (gaps / decay) ** 2))


@inlined
def _exp_of_negative(x: float) -> float:
    """exp(−x) for x ≥ 0, to 1e-14 of its peak, in a form that vectorises."""
    y = min(x, 40.0) * (1 / 128)
    e = 1 - y * (1 / 6) * (1 - y * (1 / 7) * (1 - y * (1 / 8) * (1 - y * (1 / 9))))
    e = 1 - y * (1 - y * 0.5 * (1 - y * (1 / 3) * (1 - y * 0.25 * (1 - y * 0.2 * e))))
    for _ in range(7):
        e *= e
    return e


@inlined
def _set_correlations(row: np.ndarray, i: int, first: int, phases: np.ndarray, hyper: np.ndarray) -> None:
    """The kernel between row i and those from `first` on. `phases` (3, rows) holds t, sin(πt / P) and cos(πt / P)."""
    time, sin, cos, variance = phases[0, i], phases[1, i], phases[2, i], hyper[0] ** 2
    times, sines, cosines, decay, smoothness = (
        phases[0, first:],
        phases[1, first:],
        phases[2, first:],
        hyper[2],
        hyper[3],
    )
    for j in range(len(row)):
        turn, gap = (sin * cosines[j] - cos * sines[j]) / smoothness, (time - times[j]) / decay
        row[j] = variance * _exp_of_negative(0.5 * (turn * turn + gap * gap))


@compiled
def _factorise_four(root: np.ndarray, inverse: np.ndarray, white: np.ndarray, top: int, first: int) -> None:
    """Turn four rows of the kernel, from `top` on and zero before `first`, into rows of C's Cholesky factor, whose
    diagonal goes into `inverse` as reciprocals. One row alone would leave the processor waiting on each sum."""
    end = min(top + 4, len(white))
    a, b, c, d = root[top, first:], root[top + 1, first:], root[top + 2, first:], root[top + 3, first:]
    for j in range(first, end):
        above, p, q, r, s = root[j, first:j], 0.0, 0.0, 0.0, 0.0
        for k in range(len(above)):
            p, q, r, s = p + a[k] * above[k], q + b[k] * above[k], r + c[k] * above[k], s + d[k] * above[k]
        known = p, q, r, s
        for i in range(max(top, j), end):
            if i == j:  # what the kernel leaves is never negative in exact arithmetic
                inverse[j] = 1 / math.sqrt(white[j] + max(root[j, j] - known[i - top], 0.0))
            else:
                root[i, j] = (root[i, j] - known[i - top]) * inverse[j]


@compiled
def whitened_grams(
    time: np.ndarray, hyper: np.ndarray, white: np.ndarray, design: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[X r]ᵀ C⁻¹ [X r] (n, k + 1, k + 1) and ln |C| (n,), with C = k + diag(white).

    From rising times (rows,), hyperparameters (n, 4), variances and residuals r (n, rows), and the design X (rows, k).
    """
    count, size = len(time), design.shape[1] + 1
    grams, log_dets = np.zeros((len(hyper), size, size)), np.zeros(len(hyper))
    root, solved = np.zeros((count + 3, count)), np.empty((size, count))
    phases, inverse = np.empty((3, count)), np.empty(count)
    for point in range(len(hyper)):
        own, first = hyper[point], 0
        for i in range(count):
            phases[0, i] = time[i]
            phases[1, i], phases[2, i] = sin_cos_of_cycles(time[i] / (2 * own[1]))
        for top in range(0, count, 4):
            while time[top] - time[first] > REACH * own[2]:
                first += 1
            for i in range(top, min(top + 4, count)):
                _set_correlations(root[i, first : i + 1], i, first, phases, own)
            _factorise_four(root, inverse, white[point], top, first)
            for i in range(top, min(top + 4, count)):
                log_dets[point] -= 2 * math.log(inverse[i])
                row = root[i, first:i]
                for column in range(size):
                    total, earlier = 0.0, solved[column, first:i]
                    for k in range(len(row)):
                        total += row[k] * earlier[k]
                    value = residuals[point, i] if column == size - 1 else design[i, column]
                    solved[column, i] = (value - total) * inverse[i]
        for a in range(size):
            for b in range(size):
                for i in range(count):
                    grams[point, a, b] += solved[a, i] * solved[b, i]
    return grams, log_dets
