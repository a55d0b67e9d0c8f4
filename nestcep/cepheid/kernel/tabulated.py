"""The sums over rows for a basis that is looked up in a `table` (see wavelets.py)."""

import math

import numpy as np

from nestcep.cepheid.kernel.inputs import CurveRows, SizeRows, linearise, phase
from nestcep.cepheid.kernel.lanes import LANES, set_products
from nestcep.numerics.compiled import compiled, inlined

# Rows go in groups that stay in the cache. An even size leaves room to pad an odd last group.
GROUP = 32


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
def _add_squares(matrix: np.ndarray, terms: np.ndarray, count: int, first: int, with_data: bool) -> None:
    """Add Σ x xᵀ over `count` rows, whose `terms` x are for the columns from `first` on, and then for the data.
    The data's own square is added only `with_data`."""
    size, products = len(terms) - 1, np.empty((4, LANES))
    for j in range(len(terms) * (count % 2)):
        for lane in range(LANES):
            terms[j, count, lane] = 0.0
    for top in range(0, size + 1, 2):
        for left in range(0, top + 1, 2):
            set_products(products, terms, top, left, count + count % 2)
            for i in range(top, min(top + 2, size + 1)):
                for j in range(left, min(left + 2, i + 1, size + with_data)):
                    row, at = first + i if i < size else len(matrix) - 1, 2 * (i - top) + j - left
                    for lane in range(LANES):
                        matrix[row, first + j, lane] += products[at, lane]


@compiled
def _weigh(terms: np.ndarray, at: int, weight: float, factor: np.ndarray, root: np.ndarray) -> None:
    """Multiply a row's terms by `root`, which gets the root of its weight."""
    for lane in range(LANES):
        root[lane] = math.sqrt(weight * factor[lane])
    for j in range(len(terms)):
        for lane in range(LANES):
            terms[j, at, lane] *= root[lane]


@compiled
def _add_column(
    matrix: np.ndarray, terms: np.ndarray, at: int, first: int, column: int, root: np.ndarray, value: float
) -> None:
    """Add the products of a row's weighed terms with its `value` in another column, if that is not −1."""
    for j in range(len(terms) if column >= 0 else 0):
        for lane in range(LANES):
            matrix[first + j, column, lane] += value * root[lane] * terms[j, at, lane]


@compiled
def add_curve(
    matrix: np.ndarray, rows: CurveRows, point: np.ndarray, factors: np.ndarray, orbit: np.ndarray, table: np.ndarray
) -> None:
    """A curve's rows of the matrix, at each lane's own phases."""
    first, size = rows.first_column, 2 * rows.order
    terms, root = np.empty((size + 1, GROUP, LANES)), np.empty(LANES)
    for row in range(len(rows.value)):
        at = row % GROUP
        _look_up(terms[:size], at, table, rows.timing, row, point, False)
        for lane in range(LANES):
            terms[size, at, lane] = rows.value[row] - orbit[row, lane] if len(orbit) else rows.value[row]
        _weigh(terms, at, rows.weight[row], factors[rows.factor], root)
        _add_column(matrix, terms[:size], at, first, rows.mean_column, root, 1.0)
        _add_column(matrix, terms[:size], at, first, rows.offset_column[row], root, 1.0)
        if at == GROUP - 1 or row == len(rows.value) - 1:
            _add_squares(matrix, terms, at + 1, first, False)


@compiled
def add_sizes(
    matrix: np.ndarray, rows: SizeRows, point: np.ndarray, factors: np.ndarray, valid: np.ndarray, table: np.ndarray
) -> None:
    """Add Σ w x xᵀ to the rows of the coefficients and the data."""
    lights, size = 2 * rows.light_order, 2 * rows.light_order + len(rows.velocity)
    terms, swing, root = np.empty((size + 1, GROUP, LANES)), np.empty(LANES), np.empty(LANES)
    first = len(matrix) - len(terms)
    for row in range(len(rows.value)):
        at, per_light = row % GROUP, rows.per_light[row]
        _look_up(terms[:lights], at, table, rows.light_timing, row, point, False)
        _look_up(terms[lights:size], at, table, rows.timing, row, point, True)
        swing.fill(0.0)
        for j in range(lights, size):
            coefficient = rows.velocity[j - lights]
            for lane in range(LANES):
                swing[lane] += coefficient * terms[j, at, lane]
        for lane in range(LANES):
            swing[lane], terms[size, at, lane], positive = linearise(rows, row, point, swing[lane], lane)
            valid[lane] &= positive
        for j in range(size):
            for lane in range(LANES):
                terms[j, at, lane] *= per_light if j < lights else swing[lane]
        _weigh(terms, at, rows.weight[row], factors[rows.factor[row]], root)
        _add_column(matrix, terms, at, first, rows.mean_column, root, per_light)
        _add_column(matrix, terms, at, first, rows.offset_column[row], root, 1.0)
        if at == GROUP - 1 or row == len(rows.value) - 1:
            _add_squares(matrix, terms, at + 1, first, True)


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
