"""The quasi-periodic Gaussian process (Rajpaul et al. 2015; Nelson et al. 2020):

    k(Δt) = amplitude² exp(−½ [sin²(π Δt / period) / smoothness² + Δt² / decay²])

celerite2 cannot represent this kernel, and george and tinygp take one set of hyperparameters a call, so the
factorisation is done here: batched, and skipping the pairs of times too far apart to be correlated.
"""

import math

import numpy as np

from nestcep.compiled import compiled, inlined

HYPERPARAMETERS = ("amplitude", "period", "decay", "smoothness")
# In decay times: the kernel is below 1e-13 of its peak beyond this.
REACH = 7.75


def covariance(time: np.ndarray, amplitude: float, period: float, decay: float, smoothness: float) -> np.ndarray:
    gaps = time[:, None] - time
    return amplitude**2 * np.exp(-0.5 * ((np.sin(np.pi * gaps / period) / smoothness) ** 2 + (gaps / decay) ** 2))


@inlined
def _exp_of_negative(x: float) -> float:
    """exp(−x) for x ≥ 0, to 1e-14 of its peak, in a form that vectorises."""
    y = min(x, 40.0) * (1 / 128)
    e = 1 - y * (1 / 6) * (1 - y * (1 / 7) * (1 - y * (1 / 8) * (1 - y * (1 / 9))))
    e = 1 - y * (1 - y * 0.5 * (1 - y * (1 / 3) * (1 - y * 0.25 * (1 - y * 0.2 * e))))
    for _ in range(7):
        e *= e
    return e


@compiled
def whitened_grams(
    time: np.ndarray, hyper: np.ndarray, white: np.ndarray, design: np.ndarray, residuals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[X r]ᵀ C⁻¹ [X r] (n, k + 1, k + 1) and ln |C| (n,), with C = k + diag(white).

    From rising times (rows,), hyperparameters (n, 4), variances and residuals r (n, rows), and the design X (rows, k).
    """
    count, size = len(time), design.shape[1] + 1
    grams, log_dets = np.zeros((len(hyper), size, size)), np.zeros(len(hyper))
    root, solved = np.empty((count, count)), np.empty((size, count))
    sin, cos, inverse = np.empty(count), np.empty(count), np.empty(count)
    for point in range(len(hyper)):
        variance, period, decay, smoothness = (
            hyper[point, 0] ** 2,
            hyper[point, 1],
            hyper[point, 2],
            hyper[point, 3],
        )
        for i in range(count):
            sin[i], cos[i] = math.sin(math.pi * time[i] / period), math.cos(math.pi * time[i] / period)
        first = 0
        for i in range(count):
            while time[i] - time[first] > REACH * decay:
                first += 1
            row, times, sines, cosines = root[i, first:i], time[first:i], sin[first:i], cos[first:i]
            for j in range(len(row)):
                turn, gap = (
                    (sin[i] * cosines[j] - cos[i] * sines[j]) / smoothness,
                    (time[i] - times[j]) / decay,
                )
                row[j] = variance * _exp_of_negative(0.5 * (turn * turn + gap * gap))
            pivot = variance + white[point, i]
            for j in range(len(row)):
                total, above = 0.0, root[first + j, first:i]
                for k in range(j):
                    total += row[k] * above[k]
                row[j] = (row[j] - total) * inverse[first + j]
                pivot -= row[j] * row[j]
            pivot = max(pivot, white[point, i])  # true of exact arithmetic
            inverse[i] = 1 / math.sqrt(pivot)
            log_dets[point] += math.log(pivot)
            for column in range(size):
                total, earlier = 0.0, solved[column, first:i]
                for k in range(len(row)):
                    total += row[k] * earlier[k]
                solved[column, i] = (
                    (residuals[point, i] if column == size - 1 else design[i, column]) - total
                ) * inverse[i]
        for a in range(size):
            for b in range(size):
                for i in range(count):
                    grams[point, a, b] += solved[a, i] * solved[b, i]
    return grams, log_dets
