"""Linear algebra on `LANES` small matrices at once. The last axis runs over them, so each loop fills the vector unit.

Each matrix is augmented: the lower triangle of [[A, b], [bᵀ, c]] stands for βᵀ A β − 2 bᵀβ + c. Its Cholesky
factor holds |A|, and the form's minimum as its last pivot.
"""

import math

import numpy as np

from nestcep.numerics.compiled import compiled, inlined

LANES = 32


def to_lanes(array: np.ndarray) -> np.ndarray:
    """(n, k) → (blocks, k, LANES), padded by repeating rows."""
    blocks = -(-len(array) // LANES)
    padded = array[np.arange(blocks * LANES) % len(array)]
    return np.ascontiguousarray(padded.reshape(blocks, LANES, array.shape[1]).transpose(0, 2, 1))


def from_lanes(array: np.ndarray, size: int) -> np.ndarray:
    return array.transpose(0, 2, 1).reshape(len(array) * LANES, array.shape[1])[:size]


@inlined
def set_products(out: np.ndarray, a: np.ndarray, i: int, j: int, count: int) -> None:
    """out[2p + q] = Σ a[i + p, k] a[j + q, k] over k < count, which is even. Past the last row of `a`, that row stands
    in. Two by two, since fetching the rows costs most."""
    i1, j1 = min(i + 1, len(a) - 1), min(j + 1, len(a) - 1)
    for lane in range(LANES):
        out[0, lane] = out[1, lane] = out[2, lane] = out[3, lane] = 0.0
    for k in range(0, count, 2):
        for lane in range(LANES):
            p0, p1, q0, q1 = a[i, k, lane], a[i1, k, lane], a[j, k, lane], a[j1, k, lane]
            r0, r1, s0, s1 = a[i, k + 1, lane], a[i1, k + 1, lane], a[j, k + 1, lane], a[j1, k + 1, lane]
            out[0, lane] += p0 * q0 + r0 * s0
            out[1, lane] += p0 * q1 + r0 * s1
            out[2, lane] += p1 * q0 + r1 * s0
            out[3, lane] += p1 * q1 + r1 * s1


@compiled
def factorise(matrix: np.ndarray, log_det: np.ndarray, valid: np.ndarray) -> None:
    """Cholesky in place, with reciprocals on the diagonal. The last pivot is left squared."""
    size = len(matrix)
    known, product = np.empty((4, LANES)), np.ones(LANES)
    for top in range(0, size, 2):
        for left in range(0, top + 1, 2):
            set_products(known, matrix, top, left, left)
            for i in range(top, min(top + 2, size)):
                for j in range(left, min(left + 1, i) + 1):
                    at = 2 * (i - top) + j - left
                    for lane in range(LANES if j > left else 0):
                        known[at, lane] += matrix[i, left, lane] * matrix[j, left, lane]
                    for lane in range(LANES):
                        known[at, lane] = matrix[i, j, lane] - known[at, lane]
                    if j < i:
                        for lane in range(LANES):
                            matrix[i, j, lane] = known[at, lane] * matrix[j, j, lane]
                    else:
                        _set_pivot(matrix, i, known[at], product, log_det, valid)


@compiled
def _set_pivot(
    matrix: np.ndarray, i: int, square: np.ndarray, product: np.ndarray, log_det: np.ndarray, valid: np.ndarray
) -> None:
    """Logarithms are dear, so one is taken of the `product` of eight squares."""
    if i == len(matrix) - 1:
        for lane in range(LANES):
            matrix[i, i, lane] = square[lane]
        return
    for lane in range(LANES):
        if not 0 < square[lane] < 1e35:
            valid[lane], square[lane] = False, 1.0
    for lane in range(LANES):
        matrix[i, i, lane] = 1 / math.sqrt(square[lane])
        product[lane] *= square[lane]
    if i % 8 == 7 or i == len(matrix) - 2:
        for lane in range(LANES):
            log_det[lane] += math.log(product[lane])
            product[lane] = 1.0


@compiled
def back_substitute(matrix: np.ndarray, noise: np.ndarray) -> None:
    """`noise` (D, LANES) → A⁻¹ b + L⁻ᵀ noise, in place."""
    last = len(matrix) - 1
    total = np.empty(LANES)
    for i in range(last - 1, -1, -1):
        for lane in range(LANES):
            total[lane] = noise[i, lane] + matrix[last, i, lane]
        for k in range(i + 1, last):
            for lane in range(LANES):
                total[lane] -= matrix[k, i, lane] * noise[k, lane]
        for lane in range(LANES):
            noise[i, lane] = total[lane] * matrix[i, i, lane]


@compiled
def whiten(matrix: np.ndarray, draws: np.ndarray) -> None:
    """The inverse of `back_substitute`."""
    last = len(matrix) - 1
    for i in range(last):
        for lane in range(LANES):
            draws[i, lane] = draws[i, lane] / matrix[i, i, lane] - matrix[last, i, lane]
        for k in range(i + 1, last):
            for lane in range(LANES):
                draws[i, lane] += matrix[k, i, lane] * draws[k, lane]
