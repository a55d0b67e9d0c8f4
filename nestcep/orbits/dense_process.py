"""The quasi-periodic Gaussian process (Rajpaul et al. 2015; Nelson et al. 2020):

    k(Δt) = amplitude² exp(−½ [sin²(π Δt / period) / smoothness² + Δt² / decay²])

Its covariance is factorised here, where compiled chains can call it, skipping the pairs of times that are too far apart
to be correlated. That is several times quicker than NumPy and LAPACK (benchmarks/hand_written.py).
"""

import math

import numpy as np

from nestcep.numerics.compiled import inlined, lean, sin_cos_of_cycles

# In decay times: the kernel is below 1e-13 of its peak beyond this.
REACH = 7.75
Four = tuple[float, float, float, float]


def kernel(gaps: np.ndarray, amplitude: float, period: float, decay: float, smoothness: float) -> np.ndarray:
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


@lean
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


@lean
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


@lean
def _first_correlated(time: np.ndarray, row: int, first: int, decay: float) -> int:
    """The first block of four rows, from `first` on, that a row is correlated with."""
    while first < row and time[row] - time[first + 3] > REACH * decay:
        first += 4
    return first


@lean
def factorise(time: np.ndarray, hyper: np.ndarray, white: np.ndarray, root: np.ndarray, inverse: np.ndarray) -> None:
    """The Cholesky factor of k + diag(`white`) at rising times, with the reciprocals of its diagonal in `inverse`.

    With the rows rounded up to a multiple of four, `inverse` is (rows,) and `root` is (rows + 3, rows).
    """
    count, first, phases = len(time), 0, root[-3:]
    for i in range(count):
        phases[0, i] = time[i]
        phases[1, i], phases[2, i] = sin_cos_of_cycles(time[i] / (2 * hyper[1]))
    for top in range(0, count, 4):
        first = _first_correlated(time, top, first, hyper[2])
        for i in range(top, min(top + 4, count)):
            _set_correlations(root[i, first : min(top + 4, count)], i, first, phases, hyper)
        _factorise_four(root, inverse, white, top, first)


@lean
def whiten(time: np.ndarray, hyper: np.ndarray, root: np.ndarray, inverse: np.ndarray, curve: np.ndarray) -> None:
    """Replace a `curve` (rows,) by L⁻¹ times it."""
    first = 0
    for top in range(0, len(time), 4):
        first = _first_correlated(time, top, first, hyper[2])
        sums = (0.0, 0.0, 0.0, 0.0)
        for k in range(np.uint64(first), np.uint64(top)):
            sums = _plus(sums, curve[k], (root[top, k], root[top + 1, k], root[top + 2, k], root[top + 3, k]))
        for i in range(top, min(top + 4, len(time))):
            left = curve[i] - sums[i - top]
            for j in range(top, i):
                left -= root[i, j] * curve[j]
            curve[i] = left * inverse[i]


def leave_one_out(
    time: np.ndarray, hyper: np.ndarray, white: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """C⁻¹ r and the diagonal of C⁻¹, each (rows,)."""
    inverse = np.linalg.inv(kernel(time[:, None] - time, *hyper) + np.diag(white))
    return inverse @ residuals, np.diag(inverse)
