"""The sums over rows for a basis that is looked up in a `table` (see wavelets.py)."""

import math

import numpy as np

from nestcep.cepheid.kernel.inputs import CurveRows, SizeRows, linearise, phase
from nestcep.cepheid.kernel.lanes import LANES, add_products
from nestcep.compiled import compiled, inlined

# Rows go in groups that stay in the cache.
GROUP = 16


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
        piece, a, b, c = _locate(table, phase(timing, row, point, 1.0 * integral, lane), integral)
        for j in range(len(out)):
            out[j, at, lane] = a * table[piece, 0, j] + b * table[piece, 1, j] + c * table[piece, 2, j]


@compiled
def add_curve(
    matrix: np.ndarray, rows: CurveRows, point: np.ndarray, factor: np.ndarray, orbit: np.ndarray, table: np.ndarray
) -> None:
    """A curve's rows of the matrix, at each lane's own phases."""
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


@compiled
def _size_terms(
    rows: SizeRows,
    start: int,
    end: int,
    point: np.ndarray,
    out: np.ndarray,
    valid: np.ndarray,
    table: np.ndarray,
) -> None:
    """Each size row's derivatives by the V and velocity coefficients, then its linearised value, in `out`."""
    first, size = 2 * rows.light_order, len(rows.velocity)
    swing = np.empty(LANES)
    for row in range(start, end):
        at, per_light = row - start, rows.per_light[row]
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
            swing[lane], out[first + size, at, lane], positive = linearise(rows, row, point, swing[lane], lane)
            valid[lane] &= positive
        for j in range(first, first + size):
            for lane in range(LANES):
                out[j, at, lane] *= swing[lane]


@compiled
def add_sizes(
    matrix: np.ndarray,
    rows: SizeRows,
    point: np.ndarray,
    factors: np.ndarray,
    valid: np.ndarray,
    table: np.ndarray,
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
def evaluate(coefficients: np.ndarray, cycles: np.ndarray, table: np.ndarray, integral: bool) -> np.ndarray:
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
