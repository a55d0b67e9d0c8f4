"""The quasi-periodic Gaussian process (Rajpaul et al. 2015; Nelson et al. 2020):

    k(Δt) = amplitude² exp(−½ [sin²(π Δt / period) / smoothness² + Δt² / decay²])

celerite2 cannot represent this kernel, and george and tinygp take one set of hyperparameters a call, so the
factorisation is done here: batched, and skipping the pairs of times too far apart to be correlated. With its own exp,
it is 17 times quicker than NumPy and LAPACK at 25 rows, and 2.6 times at 250 (benchmarks/hand_written.py).
"""

import math

import numpy as np

from nestcep.numerics.compiled import compiled, inlined, sin_cos_of_cycles

HYPERPARAMETERS = ("amplitude", "period", "decay", "smoothness")
# In decay times: the kernel is below 1e-13 of its peak beyond this.
REACH = 7.75
Four = tuple[float, float, float, float]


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
    times, sines, cosines = phases[0, first:], phases[1, first:], phases[2, first:]
    decay, smoothness = hyper[2], hyper[3]
    for j in range(len(row)):
        turn, gap = (sin * cosines[j] - cos * sines[j]) / smoothness, (time - times[j]) / decay
        row[j] = variance * _exp_of_negative(0.5 * (turn * turn + gap * gap))


@inlined
def _plus(sums: Four, factor: float, terms: Four) -> Four:
    return (
        sums[0] + factor * terms[0],
        sums[1] + factor * terms[1],
        sums[2] + factor * terms[2],
        sums[3] + factor * terms[3],
    )


@inlined
def _take_products(rows: np.ndarray, top: int, root: np.ndarray, left: int, first: int) -> None:
    """rows[top + i, left + j] −= Σ rows[top + i, k] root[left + j, k] for k from `first` to `left`. Four by four,
    since fetching the rows costs most."""
    p = q = r = s = (0.0, 0.0, 0.0, 0.0)
    for k in range(np.uint64(first), np.uint64(left)):  # unsigned, or numba's test for negative indices stays in
        column = rows[top, k], rows[top + 1, k], rows[top + 2, k], rows[top + 3, k]
        p, q = _plus(p, root[left, k], column), _plus(q, root[left + 1, k], column)
        r, s = _plus(r, root[left + 2, k], column), _plus(s, root[left + 3, k], column)
    for i in range(4):
        rows[top + i, left] -= p[i]
        rows[top + i, left + 1] -= q[i]
        rows[top + i, left + 2] -= r[i]
        rows[top + i, left + 3] -= s[i]


@compiled
def _solve_block(rows: np.ndarray, top: int, root: np.ndarray, inverse: np.ndarray, left: int, first: int) -> None:
    """Forward substitution for four rows, in the four columns from `left`."""
    _take_products(rows, top, root, left, first)
    l1, l2, l3 = root[left + 1, left:], root[left + 2, left:], root[left + 3, left:]
    for i in range(top, top + 4):
        x = rows[i, left:]
        a = x[0] * inverse[left]
        b = (x[1] - a * l1[0]) * inverse[left + 1]
        c = (x[2] - a * l2[0] - b * l2[1]) * inverse[left + 2]
        x[0], x[1], x[2], x[3] = a, b, c, (x[3] - a * l3[0] - b * l3[1] - c * l3[2]) * inverse[left + 3]


@compiled
def _factorise_four(root: np.ndarray, inverse: np.ndarray, white: np.ndarray, top: int, first: int) -> None:
    """Turn four rows of the kernel, from `top` on and zero before `first`, into rows of C's Cholesky factor, whose
    diagonal goes into `inverse` as reciprocals."""
    for left in range(first, top, 4):
        _solve_block(root, top, root, inverse, left, first)
    _take_products(root, top, root, top, first)
    for j in range(top, min(top + 4, len(white))):
        # What the kernel leaves is never negative in exact arithmetic.
        inverse[j] = 1 / math.sqrt(white[j] + max(root[j, j], 0.0))
        for i in range(j + 1, top + 4):
            root[i, j] *= inverse[j]
            for k in range(j + 1, i + 1):
                root[i, k] -= root[i, j] * root[k, j]


@compiled
def whitened_grams(
    time: np.ndarray, hyper: np.ndarray, white: np.ndarray, design: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[X r]ᵀ C⁻¹ [X r] (n, k + 1, k + 1) and ln |C| (n,), with C = k + diag(white).

    From rising times (rows,), hyperparameters (n, 4), variances and residuals r (n, rows), and the design X (rows, k).
    """
    count, size = len(time), design.shape[1] + 1
    grams, log_dets = np.zeros((len(hyper), size, size)), np.zeros(len(hyper))
    padded = (count + 3) // 4 * 4
    root, solved = np.zeros((padded, padded)), np.zeros(((size + 3) // 4 * 4, padded))
    phases, inverse = np.empty((3, count)), np.zeros(padded)
    for point in range(len(hyper)):
        own, first = hyper[point], 0
        for i in range(count):
            phases[0, i] = time[i]
            phases[1, i], phases[2, i] = sin_cos_of_cycles(time[i] / (2 * own[1]))
            for column in range(size):
                solved[column, i] = residuals[point, i] if column == size - 1 else design[i, column]
        for top in range(0, count, 4):
            while first < top and time[top] - time[first + 3] > REACH * own[2]:
                first += 4
            for i in range(top, min(top + 4, count)):
                _set_correlations(root[i, first : min(top + 4, count)], i, first, phases, own)
            _factorise_four(root, inverse, white[point], top, first)
            for column in range(0, size, 4):
                _solve_block(solved, column, root, inverse, top, first)
        for i in range(count):
            log_dets[point] -= 2 * math.log(inverse[i])
        for a in range(size):
            for b in range(size):
                for i in range(count):
                    grams[point, a, b] += solved[a, i] * solved[b, i]
    return grams, log_dets
