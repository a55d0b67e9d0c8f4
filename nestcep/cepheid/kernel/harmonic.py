"""The sums over rows for harmonics.

Products of harmonics are sums of harmonics, so Σ w exp(imθ) up to twice the order gives a whole block of the matrix.
Complex numbers are arrays (m, 2, LANES) of real and imaginary parts, which vectorise as numba's own do not.
"""

import math

import numpy as np

from nestcep.cepheid.kernel.inputs import CurveRows, SizeRows, linearise, phase
from nestcep.cepheid.kernel.lanes import LANES
from nestcep.numerics.compiled import compiled, inlined, sin_cos_of_cycles

Pair = tuple[float, float]
# A curve is evaluated at this many angles at a time, which stay in the cache.
ANGLES = 256


@inlined
def _at(numbers: np.ndarray, m: int, lane: int) -> Pair:
    return numbers[m, 0, lane], numbers[m, 1, lane]


@inlined
def _times(a: Pair, b: Pair) -> Pair:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@compiled
def _zeros(order: int) -> np.ndarray:
    return np.zeros((order + 1, 2, LANES))


@compiled
def _set_powers(powers: np.ndarray, cycles: np.ndarray) -> None:
    """powers[m] = exp(2πim · cycles)."""
    cos, sin = np.empty(LANES), np.empty(LANES)
    for lane in range(LANES):
        sin[lane], cos[lane] = sin_cos_of_cycles(cycles[lane])
        powers[0, 0, lane], powers[0, 1, lane] = 1.0, 0.0
    for m in range(1, len(powers)):
        for lane in range(LANES):
            powers[m, 0, lane], powers[m, 1, lane] = _times(_at(powers, m - 1, lane), (cos[lane], sin[lane]))


@compiled
def _add_scaled(sums: np.ndarray, terms: np.ndarray, factor: np.ndarray) -> None:
    for m in range(len(sums)):
        for lane in range(LANES):
            sums[m, 0, lane] += factor[lane] * terms[m, 0, lane]
            sums[m, 1, lane] += factor[lane] * terms[m, 1, lane]


@compiled
def _add_turned(sums: np.ndarray, powers: np.ndarray, terms: np.ndarray) -> None:
    for m in range(len(sums)):
        term = terms[m].real, terms[m].imag
        for lane in range(LANES):
            re, im = _times(term, _at(powers, m, lane))
            sums[m, 0, lane] += re
            sums[m, 1, lane] += im


@compiled
def _add_block(matrix: np.ndarray, sums: np.ndarray, top: int, u: np.ndarray, left: int, v: np.ndarray) -> None:
    """Add the products of two sets of columns, from `sums` Σ w exp(imθ). The sets begin at `top` and `left`, and
    are the parts of u[j] exp(ijθ) and of v[k] exp(ikθ), from 1 on."""
    for j in range(1, len(u)):
        for k in range(1, min(j + 1, len(v)) if top == left else len(v)):
            i, c, sign = top + 2 * j - 2, left + 2 * k - 2, 0.5 if j >= k else -0.5
            for lane in range(LANES):
                own, (re, im) = _at(u, j, lane), _at(v, k, lane)
                above, below = _at(sums, j + k, lane), _at(sums, abs(j - k), lane)
                a = _times(_times(own, (re, im)), (0.5 * above[0], 0.5 * above[1]))
                b = _times(_times(own, (re, -im)), (0.5 * below[0], sign * below[1]))
                matrix[i, c, lane] += a[0] + b[0]
                matrix[i, c + 1, lane] += a[1] - b[1]
                matrix[i + 1, c, lane] += a[1] + b[1]
                matrix[i + 1, c + 1, lane] += b[0] - a[0]


@compiled
def _add_line(matrix: np.ndarray, sums: np.ndarray, first: int, u: np.ndarray, other: int, factor: np.ndarray) -> None:
    """The same for one set against the column `other`, if that is not −1."""
    for j in range(1, len(u) if other >= 0 else 0):
        for part in range(2):
            own = first + 2 * j - 2 + part
            i, c, sign = max(own, other), min(own, other), 2.0 * part - 1
            for lane in range(LANES):
                term = u[j, 0, lane] * sums[j, part, lane] + sign * u[j, 1, lane] * sums[j, 1 - part, lane]
                matrix[i, c, lane] += factor[lane] * term


@compiled
def _unturned(order: int) -> np.ndarray:
    u = _zeros(order)
    for j in range(order + 1):
        for lane in range(LANES):
            u[j, 0, lane] = 1.0
    return u


@compiled
def add_curve(matrix: np.ndarray, rows: CurveRows, point: np.ndarray, factors: np.ndarray, orbit: np.ndarray) -> None:
    """A curve's rows of the matrix, from its stretches sorted by source, each turned by the lane's phase correction."""
    first, count, u, factor = rows.first_column, len(rows.value), _unturned(rows.order), factors[rows.factor]
    powers, own, sums = _zeros(2 * rows.order), _zeros(2 * rows.order), _zeros(2 * rows.order)
    data, cycles = _zeros(rows.order), np.empty(LANES)
    for row in range(count):
        for lane in range(LANES):
            cycles[lane] = phase(rows.timing, row, point, 0.0, lane)
        _set_powers(powers, cycles)
        _add_turned(own, powers, rows.weight[row])
        _add_turned(data, powers, rows.value[row])
        if len(orbit):  # then a stretch is one row, and its phase is in `timing`
            for lane in range(LANES):
                cycles[lane] = -orbit[row, lane] * rows.weight[row, 0].real
            _add_scaled(data, powers, cycles)
        if row == count - 1 or rows.offset_column[row + 1] != rows.offset_column[row]:
            _add_line(matrix, own, first, u, rows.offset_column[row], factor)
            _add_scaled(sums, own, factor)
            own.fill(0.0)
    _add_block(matrix, sums, first, u, first, u)
    _add_line(matrix, sums, first, u, rows.mean_column, u[0, 0])
    _add_line(matrix, data, first, u, len(matrix) - 1, factor)


@compiled
def _integrals(rows: SizeRows, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """u[j] such that u[j] exp(ijθ) is the integral of a velocity harmonic, where θ is the V curve's angle; and h[j]
    such that Σ Re h[j] exp(ijθ) is that of the curve `rows.velocity`."""
    u, h, cycles = _zeros(len(rows.velocity) // 2), _zeros(len(rows.velocity) // 2), np.empty(LANES)
    for lane in range(LANES):  # the same at every row
        cycles[lane] = phase(rows.timing, 0, point, 1.0, lane) - phase(rows.light_timing, 0, point, 0.0, lane)
    _set_powers(u, cycles)
    for j in range(1, len(u)):
        coefficient = rows.velocity[2 * j - 2], -rows.velocity[2 * j - 1]
        for lane in range(LANES):
            u[j, 0, lane], u[j, 1, lane] = u[j, 1, lane] / j, -u[j, 0, lane] / j
            h[j, 0, lane], h[j, 1, lane] = _times(_at(u, j, lane), coefficient)
    return u, h


@compiled
def _weigh_size_row(
    weights: np.ndarray, step: np.ndarray, rows: SizeRows, row: int, point: np.ndarray, h: np.ndarray, valid: np.ndarray
) -> None:
    """`step` gets exp(iθ), and `weights` w times 1, s, s², y, sy and y², for the slope s and linearised value y."""
    re, im, w = weights[0], weights[1], rows.weight[row]
    for lane in range(LANES):
        step[1, lane], step[0, lane] = sin_cos_of_cycles(phase(rows.light_timing, row, point, 0.0, lane))
        re[lane] = im[lane] = 0.0
    for j in range(len(h) - 1, 0, -1):
        for lane in range(LANES):
            total = re[lane] + h[j, 0, lane], im[lane] + h[j, 1, lane]
            re[lane], im[lane] = _times(total, (step[0, lane], step[1, lane]))
    for lane in range(LANES):
        s, y, positive = linearise(rows, row, point, re[lane], lane)
        valid[lane] &= positive
        for index, weight in enumerate((w, w * s, w * s * s, w * y, w * s * y, w * y * y)):
            weights[index, lane] = weight


@compiled
def _add_four_rows(sums: np.ndarray, tops: np.ndarray, w: np.ndarray, steps: np.ndarray, z: np.ndarray) -> None:
    """sums[k, m] += Σ w[row, k] steps[row]ᵐ up to m = tops[k]. Four rows at a time, since storing costs most."""
    for row in range(4):
        for lane in range(LANES):
            z[row, 0, lane], z[row, 1, lane] = 1.0, 0.0
    for m in range(sums.shape[1]):
        for k in range(len(tops)):
            for part in range(2 if m <= tops[k] else 0):
                for lane in range(LANES):
                    sums[k, m, part, lane] += (w[0, k, lane] * z[0, part, lane] + w[1, k, lane] * z[1, part, lane]) + (
                        w[2, k, lane] * z[2, part, lane] + w[3, k, lane] * z[3, part, lane]
                    )
        for row in range(4):
            for lane in range(LANES):
                z[row, 0, lane], z[row, 1, lane] = _times(_at(z, row, lane), _at(steps, row, lane))


@compiled
def add_sizes(matrix: np.ndarray, rows: SizeRows, point: np.ndarray, factors: np.ndarray, valid: np.ndarray) -> None:
    """Add Σ w x xᵀ to the rows of the coefficients and the data."""
    (u, h), plain, last = _integrals(rows, point), _unturned(rows.light_order), len(matrix) - 1
    m, n, count, waiting = len(u) - 1, rows.light_order, len(rows.value), 0
    light, velocity, tops = last - 2 * (m + n), last - 2 * m, np.array((2 * n, m + n, 2 * m, n, m, 0))
    light_light, velocity_light, velocity_velocity = _zeros(2 * n), _zeros(m + n), _zeros(2 * m)
    sums, weights = np.zeros((6, 2 * max(m, n) + 1, 2, LANES)), np.zeros((4, 6, LANES))
    steps, powers, lit = _zeros(3), _zeros(3), np.empty((2, LANES))
    for row in range(count):
        _weigh_size_row(weights[waiting], steps[waiting], rows, row, point, h, valid)
        offset, kind, waiting = rows.offset_column[row], rows.factor[row], waiting + 1
        source_ends = row == count - 1 or rows.offset_column[row + 1] != offset or rows.factor[row + 1] != kind
        if source_ends or waiting == 4:
            weights[waiting:].fill(0.0)
            _add_four_rows(sums, tops, weights, steps, powers)
            waiting = 0
        if not source_ends:
            continue
        factor = factors[kind]
        for lane in range(LANES):
            lit[0, lane] = factor[lane] * rows.per_light[row]
            lit[1, lane] = lit[0, lane] * rows.per_light[row]
            matrix[last, last, lane] += factor[lane] * sums[5, 0, 0, lane]
            matrix[last, rows.mean_column, lane] += lit[0, lane] * sums[3, 0, 0, lane]
        for lane in range(LANES if offset >= 0 else 0):
            matrix[last, offset, lane] += factor[lane] * sums[3, 0, 0, lane]
        _add_line(matrix, sums[0], light, plain, offset, lit[0])
        _add_line(matrix, sums[1], velocity, u, offset, factor)
        _add_line(matrix, sums[3], light, plain, last, lit[0])
        _add_line(matrix, sums[4], velocity, u, last, factor)
        _add_scaled(light_light, sums[0], lit[1])
        _add_scaled(velocity_light, sums[1], lit[0])
        _add_scaled(velocity_velocity, sums[2], factor)
        sums.fill(0.0)
    _add_block(matrix, light_light, light, plain, light, plain)
    _add_block(matrix, velocity_light, velocity, u, light, plain)
    _add_block(matrix, velocity_velocity, velocity, u, velocity, u)
    _add_line(matrix, light_light, light, plain, rows.mean_column, plain[0, 0])
    _add_line(matrix, velocity_light, velocity, u, rows.mean_column, plain[0, 0])


@compiled
def evaluate(coefficients: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Σ aⱼ cos jθ + bⱼ sin jθ (n, rows) by Horner's rule, from coefficients (n, 2K) and θ (n or 1, rows)."""
    sums, size = np.empty((len(coefficients), theta.shape[1])), coefficients.shape[1]
    c, s, real, imaginary = np.empty(ANGLES), np.empty(ANGLES), np.empty(ANGLES), np.empty(ANGLES)
    for start in range(0, theta.shape[1], ANGLES):
        for point in range(len(coefficients)):
            own, total = coefficients[point], sums[point, start : start + ANGLES]
            if point < len(theta):
                angles = theta[point, start : start + ANGLES]
                for row in range(len(angles)):
                    s[row], c[row] = sin_cos_of_cycles(angles[row] / (2 * math.pi))
            for row in range(len(total)):
                real[row] = imaginary[row] = 0.0
            # Two harmonics at a time, since storing the total costs most. An odd order begins with one of zero.
            for j in range((size - 1) // 4 * 4, -1, -4):
                upper, lower = (own[j + 2], own[j + 3]) if j + 2 < size else (0.0, 0.0), (own[j], own[j + 1])
                for row in range(len(total)):
                    x, y = _times((real[row] + upper[0], imaginary[row] - upper[1]), (c[row], s[row]))
                    real[row], imaginary[row] = _times((x + lower[0], y - lower[1]), (c[row], s[row]))
            for row in range(len(total)):
                total[row] = real[row]
    return sums
