"""Small matrices inside compiled loops, where a call of LAPACK would cost more than the arithmetic."""

import math

import numpy as np

from nestcep.numerics.compiled import lean


@lean
def dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@lean
def copy(source: np.ndarray, to: np.ndarray) -> None:
    """Of two contiguous arrays of one shape."""
    for i in range(source.size):
        to.flat[i] = source.flat[i]


@lean
def log_product(factors: np.ndarray) -> float:
    """Σ ln x for numbers within 1e±19, with one logarithm for each sixteen."""
    total, whole = 0.0, len(factors) // 16 * 16
    for first in range(0, whole, 16):
        product = 1.0
        for i in range(16):
            product *= factors[np.uint64(first + i)]
        total += math.log(product)
    product = 1.0
    for i in range(whole, len(factors)):
        product *= factors[i]
    return total + math.log(product)


@lean
def cholesky(matrix: np.ndarray, size: int) -> float:
    """Turn the lower triangle of a matrix's first `size` rows into L, with the reciprocals of its diagonal, and
    return ln |L|. Rounding cannot take a pivot below zero."""
    log_root, product = 0.0, 1.0
    for j in range(size):
        for i in range(j, size):
            left = matrix[i, j]
            for k in range(j):
                left -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = left * matrix[j, j] if i > j else 1 / math.sqrt(max(left, 1e-14 * matrix[j, j]))
        product *= matrix[j, j]
        if j % 8 == 7 or j == size - 1:
            log_root, product = log_root - math.log(product), 1.0
    return log_root


@lean
def solve_lower(root: np.ndarray, vector: np.ndarray) -> None:
    """Replace a vector by L⁻¹ times it, for the L of `cholesky`."""
    for i in range(len(vector)):
        left = vector[i]
        for k in range(i):
            left -= root[i, k] * vector[k]
        vector[i] = left * root[i, i]


@lean
def solve_upper(root: np.ndarray, vector: np.ndarray) -> None:
    """Replace a vector by L⁻ᵀ times it."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] *= root[i, i]
        for k in range(i):
            vector[k] -= root[i, k] * vector[i]
