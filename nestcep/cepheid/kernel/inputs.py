"""Rows and points as the loops take them, and what both bases work out from the two."""

import math
from typing import NamedTuple

import numpy as np

from nestcep.numerics.compiled import inlined

# What a point holds: φ₀, dφ per unit of ∫v dθ, δ in cycles, and the two phase corrections.
PHI0, GAIN, SHIFT, RATE, CURVATURE = range(5)


class CurveRows(NamedTuple):
    """Velocity or V rows. A row's `timing` is its phase in cycles, and its two phase terms.

    For harmonics a row is one of the `Stretches`, whose `value` and `weight` have a column for each harmonic.
    """

    timing: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    offset_column: np.ndarray
    mean_column: int
    first_column: int
    order: int
    factor: int


class SizeRows(NamedTuple):
    """Colour and diameter rows, sorted by source.

    value = per_light · V₀ + per_log_size · ln φ + offset (if its column is not −1).
    `velocity` holds the coefficients about which ln φ is expanded.
    """

    timing: np.ndarray
    light_timing: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    per_light: np.ndarray
    per_log_size: np.ndarray
    offset_column: np.ndarray
    factor: np.ndarray
    mean_column: int
    light_order: int
    velocity: np.ndarray


@inlined
def phase(timing: np.ndarray, row: int, point: np.ndarray, shifted: float, lane: int) -> float:
    correction = timing[row, 1] * point[RATE, lane] + timing[row, 2] * point[CURVATURE, lane]
    return timing[row, 0] + correction + shifted * point[SHIFT, lane]


@inlined
def linearise(rows: SizeRows, row: int, point: np.ndarray, swing: float, lane: int) -> tuple[float, float, bool]:
    """With ln φ expanded about ∫v dθ = `swing`: the row's derivative by that integral, its value less the constant
    part, and whether φ is positive."""
    diameter, per_size = point[PHI0, lane] + point[GAIN, lane] * swing, rows.per_log_size[row]
    positive = diameter > 0
    diameter = diameter if positive else 1.0
    slope = per_size * point[GAIN, lane] / diameter
    return slope, rows.value[row] - per_size * math.log(diameter) + slope * swing, positive
