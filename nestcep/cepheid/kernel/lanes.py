"""Linear algebra on `LANES` small matrices at once. The last axis runs over them, so each loop fills the vector unit.

Each matrix is augmented: the lower triangle of [[A, b], [bᵀ, c]] stands for βᵀ A β − 2 bᵀβ + c. Its Cholesky
factor holds |A|, and the form's minimum as its last pivot.
"""

import math

import numpy as np

from nestcep.compiled import compiled, inlined

LANES = 32


def to_lanes(array: np.ndarray) -> np.ndarray:
    """(n, k) → (blocks, k, LANES), padded by repeating rows."""
    blocks = -(-len(array) // LANES)
    padded = array[np.arange(blocks * LANES) % len(array)]
    return np.ascontiguousarray(padded.reshape(blocks, LANES, array.shape[1]).transpose(0, 2, 1))


def from_lanes(array: np.ndarray, size: int) -> np.ndarray:
    return array.transpose(0, 2, 1).reshape(len(array) * LANES, array.shape[1])[:size]


@inlined
def add_products(total: np.ndarray, a: np.ndarray, i: int, b: np.ndarray, j: int, count: int) -> None:
    """total += Σ a[i, k] b[j, k] over k < count. Four at a time, since storing the total costs most."""
    for k in range(0, count - 3, 4):
        for lane in range(LANES):
            total[lane] += (a[i, k, lane] * b[j, k, lane] + a[i, k + 1, lane] * b[j, k + 1, lane]) + (
                a[i, k + 2, lane] * b[j, k + 2, lane] + a[i, k + 3, lane] * b[j, k + 3, lane]
            )
    for k in range(count - count % 4, count):
        for lane in range(LANES):
            total[lane] += a[i, k, lane] * b[j, k, lane]


@compiled
def factorise(matrix: np.ndarray, log_det: np.ndarray, valid: np.ndarray) -> None:
    """Cholesky in place, with reciprocals on the diagonal. The last pivot is left squared."""
    size = len(matrix)
    total, product = np.empty(LANES), np.ones(LANES)
    for i in range(size):
        for j in range(i + 1):
            for lane in range(LANES):
                total[lane] = -matrix[i, j, lane]
            add_products(total, matrix, i, matrix, j, j)
            if j < i:
                for lane in range(LANES):
                    matrix[i, j, lane] = -total[lane] * matrix[j, j, lane]
        for lane in range(LANES):
            total[lane] = -total[lane]
            if i == size - 1:
                matrix[i, i, lane] = total[lane]
                continue
            if not 0 < total[lane] < 1e35:
                valid[lane], total[lane] = False, 1.0
            matrix[i, i, lane] = 1 / math.sqrt(total[lane])
            product[lane] *= total[lane]
            if i % 8 == 7 or i == size - 2:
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
