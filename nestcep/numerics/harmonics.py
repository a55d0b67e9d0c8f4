"""Fourier series. Coefficients run (a₁, b₁, a₂, b₂, …) for Σ aⱼ cos jθ + bⱼ sin jθ, with θ in radians."""

from collections.abc import Callable

import numpy as np

# Past this condition number the rows do not pin down the harmonics to double precision.
MAX_CONDITION = 1e6


def columns(theta: np.ndarray, order: int, derivative: int = 0) -> np.ndarray:
    """The design (n, 2 order), or its derivative by θ; −1 gives the integral."""
    j = np.arange(1, order + 1)
    return (np.exp(1j * np.outer(theta, j)) * (1j * j) ** derivative).view(float)


def names(letters: str, order: int) -> tuple[str, ...]:
    return tuple(f"{letter}{j}" for j in range(1, order + 1) for letter in letters)


def differentiate(coefficients: np.ndarray, times: int = 1) -> np.ndarray:
    """The coefficients (…, 2 order) of the derivative by θ; `times` = −1 gives the integral."""
    pairs = np.ascontiguousarray(coefficients).view(complex)
    return (pairs * (-1j * np.arange(1, pairs.shape[-1] + 1)) ** times).view(float)


def highest_order(theta: np.ndarray, most: int, design: Callable[[np.ndarray, int], np.ndarray] = columns) -> int:
    """The largest K ≤ `most` for which 2K + 1 is less than the number of distinct phases."""
    distinct = len(np.unique(np.round(theta / (2 * np.pi) % 1, 7) % 1))
    order = max(min(most, (distinct - 2) // 2), 0)
    while order and np.linalg.cond(design(theta, order)) > MAX_CONDITION:
        order -= 1
    return order
