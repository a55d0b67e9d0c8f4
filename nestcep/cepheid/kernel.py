"""The collapsed likelihood's inner loops.

Each matrix is augmented: [[A, b], [bᵀ, c]] stands for the quadratic form Δᵀ A Δ − 2 bᵀΔ + c in the linear
parameters' distance Δ from the expansion point. Its Cholesky factor holds |A|, and the minimum as its last pivot.
The last axis of the work arrays runs over `LANES` points at once, so that every loop fills the vector unit.
"""

import math

import numpy as np
from numba import njit

LANES = 32
FAST = {"reassoc", "contract", "arcp"}
_compiled = njit(cache=True, fastmath=FAST, error_model="numpy")


@njit(fastmath=FAST, inline="always")
def _add_products(total: np.ndarray, a: np.ndarray, i: int, b: np.ndarray, j: int, count: int) -> None:
    """total += Σ a[i, k] b[j, k] over k < count. Four at a time, since storing the total costs most."""
    for k in range(0, count - 3, 4):
        for lane in range(LANES):
            total[lane] += (a[i, k, lane] * b[j, k, lane] + a[i, k + 1, lane] * b[j, k + 1, lane]) + (
                a[i, k + 2, lane] * b[j, k + 2, lane] + a[i, k + 3, lane] * b[j, k + 3, lane]
            )
    for k in range(count - count % 4, count):
        for lane in range(LANES):
            total[lane] += a[i, k, lane] * b[j, k, lane]


@_compiled
def _size_terms(
    rows: np.ndarray,
    integral: np.ndarray,
    velocity: np.ndarray,
    point: np.ndarray,
    out: np.ndarray,
    valid: np.ndarray,
) -> None:
    """Each size row's derivatives by the velocity coefficients, then its residual: `out` (2M + 1, rows, LANES).

    `point` is (φ₀, gain, 2πδ); a row is (residual without the size term, factor of ln φ).
    """
    size = len(velocity)
    diameter, turn = np.empty(LANES), np.empty((size, LANES))
    for j in range(0, size, 2):
        for lane in range(LANES):
            turn[j, lane] = point[1, lane] * math.cos((j // 2 + 1) * point[2, lane])
            turn[j + 1, lane] = point[1, lane] * math.sin((j // 2 + 1) * point[2, lane])
    for row in range(len(rows)):
        for lane in range(LANES):
            diameter[lane] = point[0, lane]
        for j in range(0, size, 2):
            of_cos, of_sin, a, b = integral[row, j], integral[row, j + 1], velocity[j], velocity[j + 1]
            for lane in range(LANES):
                first = of_cos * turn[j, lane] - of_sin * turn[j + 1, lane]
                second = of_sin * turn[j, lane] + of_cos * turn[j + 1, lane]
                out[j, row, lane], out[j + 1, row, lane] = first, second
                diameter[lane] += a * first + b * second
        for lane in range(LANES):
            if not diameter[lane] > 0:
                valid[lane], diameter[lane] = False, 1.0
            out[size, row, lane] = rows[row, 0] - rows[row, 1] * math.log(diameter[lane])
            diameter[lane] = rows[row, 1] / diameter[lane]
        for j in range(size):
            for lane in range(LANES):
                out[j, row, lane] *= diameter[lane]


@_compiled
def _add_size_rows(matrix: np.ndarray, varying: np.ndarray, fixed: np.ndarray, weights: np.ndarray) -> None:
    """Add Σ w x xᵀ to the last rows, x being a size row's `fixed` (columns, rows) and `varying` terms."""
    first, count = len(matrix) - len(varying), len(weights)
    total, weighted = np.empty(LANES), np.empty((1, count, LANES))
    for i in range(len(varying)):
        for row in range(count):
            for lane in range(LANES):
                weighted[0, row, lane] = weights[row, lane] * varying[i, row, lane]
        if len(fixed):
            mixed = np.dot(fixed, weighted[0])
            for j in range(len(fixed)):
                for lane in range(LANES):
                    matrix[first + i, first - len(fixed) + j, lane] += mixed[j, lane]
        for j in range(i + 1):
            for lane in range(LANES):
                total[lane] = 0.0
            _add_products(total, weighted, 0, varying, j, count)
            for lane in range(LANES):
                matrix[first + i, first + j, lane] += total[lane]


@_compiled
def _factorise(matrix: np.ndarray, log_det: np.ndarray, valid: np.ndarray) -> None:
    """Cholesky in place, with reciprocals on the diagonal. The last pivot is left squared."""
    size = len(matrix)
    total, product = np.empty(LANES), np.ones(LANES)
    for i in range(size):
        for j in range(i + 1):
            for lane in range(LANES):
                total[lane] = -matrix[i, j, lane]
            _add_products(total, matrix, i, matrix, j, j)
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


@_compiled
def _back_substitute(matrix: np.ndarray, noise: np.ndarray) -> None:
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


@_compiled
def collapse(
    constants: np.ndarray,
    factors: np.ndarray,
    last_row: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    kinds: np.ndarray,
    integral: np.ndarray,
    fixed: np.ndarray,
    velocity: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """ln |A| and the least χ², (blocks, 2, LANES); χ² is inf where φ ≤ 0. `noise` becomes draws of Δ.

    The matrix is Σ factors · constants (C, D + 1, D + 1), plus `last_row`, plus the size rows. Those have
    weights rows[:, 2] · factors[kinds]. Per-point arrays are (blocks, k, LANES); k = 0 leaves one out.
    """
    size = constants.shape[1]
    result = np.zeros((len(points), 2, LANES))
    matrix, valid = np.empty((size, size, LANES)), np.empty(LANES, np.bool_)
    # Size rows go in groups that stay in the cache.
    group = min(len(rows), 64)
    varying, weights = np.empty((len(velocity) + 1, group, LANES)), np.empty((group, LANES))
    for block in range(len(points)):
        for lane in range(LANES):
            valid[lane] = True
        for i in range(size):
            for j in range(i + 1):
                for lane in range(LANES):
                    matrix[i, j, lane] = 0.0
                for c in range(len(constants)):
                    constant = constants[c, i, j]
                    if constant != 0:
                        for lane in range(LANES):
                            matrix[i, j, lane] += constant * factors[block, c, lane]
        for j in range(last_row.shape[1]):
            for lane in range(LANES):
                matrix[size - 1, j, lane] += last_row[block, j, lane]
        for start in range(0, len(rows), group):
            end = min(start + group, len(rows))
            _size_terms(rows[start:end], integral[start:end], velocity, points[block], varying, valid)
            for row in range(start, end):
                for lane in range(LANES):
                    weights[row - start, lane] = rows[row, 2] * factors[block, kinds[row], lane]
            columns = np.ascontiguousarray(fixed[:, start:end])
            _add_size_rows(matrix, varying, columns, weights[: end - start])
        _factorise(matrix, result[block, 0], valid)
        for lane in range(LANES):
            least = matrix[size - 1, size - 1, lane]
            result[block, 1, lane] = least if valid[lane] and least >= 0 else np.inf
        if noise.shape[1]:
            _back_substitute(matrix, noise[block])
    return result


def to_lanes(array: np.ndarray) -> np.ndarray:
    """(n, k) → (blocks, k, LANES), padded by repeating rows."""
    blocks = -(-len(array) // LANES)
    padded = array[np.arange(blocks * LANES) % len(array)]
    return np.ascontiguousarray(padded.reshape(blocks, LANES, array.shape[1]).transpose(0, 2, 1))


def from_lanes(array: np.ndarray, size: int) -> np.ndarray:
    return array.transpose(0, 2, 1).reshape(len(array) * LANES, array.shape[1])[:size]


@_compiled
def fourier_sum(coefficients: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> np.ndarray:
    """Σ aⱼ cos jθ + bⱼ sin jθ (n, rows) by Horner's rule, from coefficients (n, 2K), cos θ and sin θ (n or 1, rows)."""
    real, imaginary = np.zeros((len(coefficients), cos.shape[1])), np.empty(cos.shape[1])
    for point in range(len(coefficients)):
        c, s, total = cos[point % len(cos)], sin[point % len(sin)], real[point]
        for row in range(len(c)):
            imaginary[row] = 0.0
        for j in range(coefficients.shape[1] - 2, -1, -2):
            a, b = coefficients[point, j], coefficients[point, j + 1]
            for row in range(len(c)):
                x, y = total[row] + a, imaginary[row] - b
                total[row], imaginary[row] = x * c[row] - y * s[row], x * s[row] + y * c[row]
    return real
