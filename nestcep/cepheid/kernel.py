"""The collapsed likelihood's inner loops: building each point's augmented matrix (see lanes.py) from the rows.

Its columns run: means and offsets, the V curve's coefficients, the velocity curve's, and the data.
A `table` holds the basis (see wavelets.py), or is None for harmonics, which are computed.
"""

import math
from typing import NamedTuple

import numpy as np

from nestcep.cepheid.lanes import LANES, add_products, back_substitute, factorise, whiten
from nestcep.compiled import compiled, inlined, sin_cos_of_cycles

# What a point holds: φ₀, dφ per unit of ∫v dθ, δ in cycles, and the two phase corrections.
PHI0, GAIN, SHIFT, RATE, CURVATURE = range(5)
# Size rows go in groups that stay in the cache.
GROUP = 48


class CurveRows(NamedTuple):
    """Velocity or V rows, sorted by source. A row's `timing` is its phase in cycles, and its two phase terms."""

    timing: np.ndarray
    value: np.ndarray
    weight: np.ndarray
    offset_column: np.ndarray
    mean_column: int
    first_column: int
    order: int
    factor: int


class SizeRows(NamedTuple):
    """Colour and diameter rows: value = per_light · V₀ + per_log_size · ln φ + offset (if its column is not −1).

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
def _cycles(timing: np.ndarray, row: int, point: np.ndarray, shifted: float, lane: int) -> float:
    correction = timing[row, 1] * point[RATE, lane] + timing[row, 2] * point[CURVATURE, lane]
    return timing[row, 0] + correction + shifted * point[SHIFT, lane]


@inlined
def _locate(table: np.ndarray, cycles: float, integral: bool) -> tuple[int, float, float, float]:
    """The table's piece, and the factors of its three numbers."""
    place, step = (cycles - math.floor(cycles)) * len(table), 2 * math.pi / len(table)
    t = place - int(place)
    return (
        (int(place) % len(table), 1.0, step * t, step * t * t / 2)
        if integral
        else (int(place) % len(table), 0.0, 1.0, t)
    )


@compiled
def _look_up(
    out: np.ndarray, at: int, table: np.ndarray, timing: np.ndarray, row: int, point: np.ndarray, integral: bool
) -> None:
    """out[:, at] gets each function at a row, or its integral at the shifted phase."""
    for lane in range(LANES):
        piece, a, b, c = _locate(table, _cycles(timing, row, point, 1.0 * integral, lane), integral)
        for j in range(len(out)):
            out[j, at, lane] = a * table[piece, 0, j] + b * table[piece, 1, j] + c * table[piece, 2, j]


@inlined
def _set_angle(turn: np.ndarray, timing: np.ndarray, row: int, point: np.ndarray, shifted: float) -> None:
    """`turn` (4, LANES) gets cos θ and sin θ twice over: the step of the recurrence, and its start."""
    for lane in range(LANES):
        sin, cos = sin_cos_of_cycles(_cycles(timing, row, point, shifted, lane))
        turn[0, lane], turn[1, lane], turn[2, lane], turn[3, lane] = cos, sin, cos, sin


@inlined
def _next_harmonic(turn: np.ndarray, lane: int) -> tuple[float, float]:
    """cos jθ and sin jθ, leaving those of j + 1."""
    cos, sin = turn[2, lane], turn[3, lane]
    turn[2, lane], turn[3, lane] = (
        cos * turn[0, lane] - sin * turn[1, lane],
        sin * turn[0, lane] + cos * turn[1, lane],
    )
    return cos, sin


@inlined
def _next_two_harmonics(turn: np.ndarray, lane: int) -> tuple[float, float, float, float]:
    step_cos, step_sin, cos, sin = turn[0, lane], turn[1, lane], turn[2, lane], turn[3, lane]
    next_cos, next_sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
    turn[2, lane], turn[3, lane] = next_cos * step_cos - next_sin * step_sin, next_sin * step_cos + next_cos * step_sin
    return cos, sin, next_cos, next_sin


@inlined
def _add_four(sums: np.ndarray, j: int, lane: int, terms: tuple[float, float, float, float], factor: float) -> None:
    sums[j, lane] += factor * terms[0]
    sums[j + 1, lane] += factor * terms[1]
    sums[j + 2, lane] += factor * terms[2]
    sums[j + 3, lane] += factor * terms[3]


@compiled
def _add_harmonic_curve(
    matrix: np.ndarray, rows: CurveRows, point: np.ndarray, factor: np.ndarray, orbit: np.ndarray
) -> None:
    """The harmonics' rows of the matrix, at each lane's own phases.

    Products of harmonics are sums of harmonics, so Σ w exp(imθ) up to twice the order gives them all.
    """
    first, size, last = rows.first_column, 2 * rows.order, len(matrix) - 1
    turn, value = np.empty((4, LANES)), np.empty(LANES)
    # Harmonics go two at a time, which halves the traffic of the recurrence's state.
    paired = 4 * ((rows.order + 1) // 2)
    sums, own, data = np.zeros((2 * size + 2, LANES)), np.zeros((2 * size, LANES)), np.zeros((paired, LANES))
    for row in range(len(rows.value)):
        _set_angle(turn, rows.timing, row, point, 0.0)
        weight = rows.weight[row]
        for lane in range(LANES):
            value[lane] = rows.value[row] - orbit[row, lane] if len(orbit) else rows.value[row]
            turn[2, lane] *= weight
            turn[3, lane] *= weight
            sums[0, lane] += weight
        for j in range(0, paired, 4):
            for lane in range(LANES):
                terms, y = _next_two_harmonics(turn, lane), value[lane]
                _add_four(own, j, lane, terms, 1.0)
                _add_four(data, j, lane, terms, y)
        for j in range(paired, 2 * size, 4):
            for lane in range(LANES):
                _add_four(own, j, lane, _next_two_harmonics(turn, lane), 1.0)
        if row == len(rows.value) - 1 or rows.offset_column[row + 1] != rows.offset_column[row]:
            for j in range(2 * size):
                for lane in range(LANES):
                    if j < size and rows.offset_column[row] >= 0:
                        matrix[first + j, rows.offset_column[row], lane] += factor[lane] * own[j, lane]
                    sums[j + 2, lane] += own[j, lane]
                    own[j, lane] = 0.0
    for i in range(size):
        for lane in range(LANES):
            matrix[first + i, rows.mean_column, lane] += factor[lane] * sums[i + 2, lane]
            matrix[last, first + i, lane] += factor[lane] * data[i, lane]
        for j in range(i + 1):
            odd = (i + j) % 2  # a cosine times a sine
            total, difference = 2 * (i // 2 + j // 2 + 2) + odd, 2 * (i // 2 - j // 2) + odd
            of_total, of_difference = (-0.5 if i % 2 and j % 2 else 0.5), (-0.5 if j % 2 and odd else 0.5)
            for lane in range(LANES):
                product = of_total * sums[total, lane] + of_difference * sums[difference, lane]
                matrix[first + i, first + j, lane] += factor[lane] * product


@compiled
def _add_tabulated_curve(
    matrix: np.ndarray, rows: CurveRows, point: np.ndarray, factor: np.ndarray, orbit: np.ndarray, table: np.ndarray
) -> None:
    """The same rows of the matrix for any other basis."""
    first, size = rows.first_column, 2 * rows.order
    terms, total = np.empty((size + 1, GROUP, LANES)), np.empty(LANES)
    for start in range(0, len(rows.value), GROUP):
        count = min(GROUP, len(rows.value) - start)
        for row in range(start, start + count):
            at, root, offset = row - start, math.sqrt(rows.weight[row]), rows.offset_column[row]
            _look_up(terms[:size], at, table, rows.timing, row, point, False)
            for lane in range(LANES):
                terms[size, at, lane] = root * (rows.value[row] - orbit[row, lane] if len(orbit) else rows.value[row])
            for j in range(size):
                for lane in range(LANES):
                    terms[j, at, lane] *= root
                for column in (rows.mean_column, offset):
                    for lane in range(LANES if column >= 0 else 0):
                        matrix[first + j, column, lane] += root * factor[lane] * terms[j, at, lane]
        for i in range(size + 1):
            for j in range(min(i + 1, size)):
                for lane in range(LANES):
                    total[lane] = 0.0
                add_products(total, terms, i, terms, j, count)
                for lane in range(LANES):
                    matrix[first + i if i < size else len(matrix) - 1, first + j, lane] += factor[lane] * total[lane]


@inlined
def _set_harmonics(out: np.ndarray, at: int, rows: SizeRows, row: int, point: np.ndarray, turn: np.ndarray) -> None:
    """out[:, at] gets the V harmonics at a size row, then the integrals of the velocity harmonics."""
    first = 2 * rows.light_order
    _set_angle(turn, rows.light_timing, row, point, 0.0)
    for j in range(0, first, 2):
        for lane in range(LANES):
            out[j, at, lane], out[j + 1, at, lane] = _next_harmonic(turn, lane)
    _set_angle(turn, rows.timing, row, point, 1.0)
    for j in range(0, len(rows.velocity), 2):
        share = 1 / (j // 2 + 1)
        for lane in range(LANES):
            cos, sin = _next_harmonic(turn, lane)
            out[first + j, at, lane], out[first + j + 1, at, lane] = share * sin, -share * cos


@compiled
def _size_terms(
    rows: SizeRows,
    start: int,
    end: int,
    point: np.ndarray,
    out: np.ndarray,
    valid: np.ndarray,
    table: np.ndarray | None,
) -> None:
    """Each size row's derivatives by the V and velocity coefficients, then its linearised value, in `out`."""
    first, size = 2 * rows.light_order, len(rows.velocity)
    turn, swing = np.empty((4, LANES)), np.empty(LANES)
    for row in range(start, end):
        at, per_light, per_size = row - start, rows.per_light[row], rows.per_log_size[row]
        if table is None:
            _set_harmonics(out, at, rows, row, point, turn)
        else:
            _look_up(out[:first], at, table, rows.light_timing, row, point, False)
            _look_up(out[first : first + size], at, table, rows.timing, row, point, True)
        for j in range(first):
            for lane in range(LANES):
                out[j, at, lane] *= per_light
        for lane in range(LANES):
            swing[lane] = 0.0
        for j in range(size):
            coefficient = rows.velocity[j]
            for lane in range(LANES):
                swing[lane] += coefficient * out[first + j, at, lane]
        for lane in range(LANES):
            diameter = point[PHI0, lane] + point[GAIN, lane] * swing[lane]
            if not diameter > 0:
                valid[lane], diameter = False, 1.0
            slope = per_size * point[GAIN, lane] / diameter
            out[first + size, at, lane] = rows.value[row] - per_size * math.log(diameter) + slope * swing[lane]
            swing[lane] = slope
        for j in range(first, first + size):
            for lane in range(LANES):
                out[j, at, lane] *= swing[lane]


@compiled
def _add_size_rows(
    matrix: np.ndarray,
    rows: SizeRows,
    point: np.ndarray,
    factors: np.ndarray,
    valid: np.ndarray,
    table: np.ndarray | None,
) -> None:
    """Add Σ w x xᵀ to the rows of the coefficients and the data."""
    count = 2 * rows.light_order + len(rows.velocity) + 1
    first, total = len(matrix) - count, np.empty(LANES)
    terms, weighted = np.empty((count, GROUP + 1, LANES)), np.empty((1, GROUP, LANES))
    for start in range(0, len(rows.value), GROUP):
        end = min(start + GROUP, len(rows.value))
        _size_terms(rows, start, end, point, terms, valid, table)
        for i in range(count):
            for row in range(start, end):
                weight, per_light, kind, offset = (
                    rows.weight[row],
                    rows.per_light[row],
                    rows.factor[row],
                    rows.offset_column[row],
                )
                for lane in range(LANES):
                    weighted[0, row - start, lane] = weight * factors[kind, lane] * terms[i, row - start, lane]
                for lane in range(LANES):
                    matrix[first + i, rows.mean_column, lane] += per_light * weighted[0, row - start, lane]
                if offset >= 0:
                    for lane in range(LANES):
                        matrix[first + i, offset, lane] += weighted[0, row - start, lane]
            for j in range(i + 1):
                for lane in range(LANES):
                    total[lane] = 0.0
                add_products(total, weighted, 0, terms, j, end - start)
                for lane in range(LANES):
                    matrix[first + i, first + j, lane] += total[lane]


@compiled
def collapse(
    constants: np.ndarray,
    curves: tuple[CurveRows, CurveRows],
    sizes: SizeRows,
    points: np.ndarray,
    factors: np.ndarray,
    last_row: np.ndarray,
    orbit: np.ndarray,
    noise: np.ndarray,
    inverse: bool,
    table: np.ndarray | None,
) -> np.ndarray:
    """ln |A| and the least χ², (blocks, 2, LANES); χ² is inf where φ ≤ 0. `noise` becomes draws of the parameters,
    or the other way round if `inverse`.

    The matrix is Σ factors · constants (C, D + 1, D + 1), plus `last_row`, plus what the rows add. From `points`
    on, arrays are (blocks, k, LANES), and k = 0 leaves one out.
    """
    size = constants.shape[1]
    result = np.zeros((len(points), 2, LANES))
    matrix, valid = np.empty((size, size, LANES)), np.empty(LANES, np.bool_)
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
        for index in range(2):
            rows = curves[index]
            factor, moved = factors[block, rows.factor], orbit[block, : orbit.shape[1] * (1 - index)]
            if not len(rows.value):
                continue
            if table is None:
                _add_harmonic_curve(matrix, rows, points[block], factor, moved)
            else:
                _add_tabulated_curve(matrix, rows, points[block], factor, moved, table)
        _add_size_rows(matrix, sizes, points[block], factors[block], valid, table)
        factorise(matrix, result[block, 0], valid)
        for lane in range(LANES):
            least = matrix[size - 1, size - 1, lane]
            result[block, 1, lane] = least if valid[lane] and least >= 0 else np.inf
        if inverse:
            whiten(matrix, noise[block])
        elif noise.shape[1]:
            back_substitute(matrix, noise[block])
    return result


@compiled
def fourier_sum(coefficients: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Σ aⱼ cos jθ + bⱼ sin jθ (n, rows) by Horner's rule, from coefficients (n, 2K) and θ (n or 1, rows)."""
    count = theta.shape[1]
    real, imaginary = np.zeros((len(coefficients), count)), np.empty(count)
    c, s = np.empty(count), np.empty(count)
    for point in range(len(coefficients)):
        total = real[point]
        if point < len(theta):
            for row in range(count):
                s[row], c[row] = sin_cos_of_cycles(theta[point, row] / (2 * math.pi))
        for row in range(count):
            imaginary[row] = 0.0
        for j in range(coefficients.shape[1] - 2, -1, -2):
            a, b = coefficients[point, j], coefficients[point, j + 1]
            for row in range(len(c)):
                x, y = total[row] + a, imaginary[row] - b
                total[row], imaginary[row] = x * c[row] - y * s[row], x * s[row] + y * c[row]
    return real


@compiled
def tabulated_sum(coefficients: np.ndarray, cycles: np.ndarray, table: np.ndarray, integral: bool) -> np.ndarray:
    """Σ βⱼ ψⱼ or its integral (n, rows), from coefficients (n, 2K) and phases (n or 1, rows)."""
    sums = np.empty((len(coefficients), cycles.shape[1]))
    for point in range(len(coefficients)):
        for row in range(cycles.shape[1]):
            (piece, a, b, c), total = _locate(table, cycles[point % len(cycles), row], integral), 0.0
            for j in range(coefficients.shape[1]):
                total += coefficients[point, j] * (
                    a * table[piece, 0, j] + b * table[piece, 1, j] + c * table[piece, 2, j]
                )
            sums[point, row] = total
    return sums
