"""Radial velocities of Keplerian orbits, compiled and batched."""

import math

import numpy as np
from numba import njit

_compiled = njit(cache=True, fastmath={"reassoc", "contract", "arcp", "nnan", "ninf"}, error_model="numpy")


@njit(cache=True, fastmath=True, inline="always")
def _sin_cos(x: float) -> tuple[float, float]:
    """For 0 ≤ x ≤ π, to 1e-14, by the series of the half angle. Unlike the library's, it vectorises."""
    half = 0.5 * x
    q = half * half
    s = 1 - q / 210 * (1 - q / 272 * (1 - q / 342))
    s = half * (1 - q / 6 * (1 - q / 20 * (1 - q / 42 * (1 - q / 72 * (1 - q / 110 * (1 - q / 156 * s))))))
    c = 1 - q / 182 * (1 - q / 240 * (1 - q / 306))
    c = 1 - q / 2 * (1 - q / 12 * (1 - q / 30 * (1 - q / 56 * (1 - q / 90 * (1 - q / 132 * c)))))
    return 2 * s * c, 1 - 2 * s * s


@_compiled
def orbit_velocities(time: np.ndarray, orbits: np.ndarray) -> np.ndarray:
    """Σ K [cos(ν + ω) + e cos ω] (n, times) for orbits (n, bodies, 5): period, K, e, ω, mean anomaly at time 0.

    Kepler's equation is solved by Halley's method with a number of steps set by e, so the loop over times has no
    branches. The eccentric anomaly is good to 1e-9 up to e = 0.99.
    """
    velocities = np.zeros((len(orbits), len(time)))
    mean, anomaly = np.empty(len(time)), np.empty(len(time))
    for point in range(len(orbits)):
        total = velocities[point]
        for body in range(orbits.shape[1]):
            period, amplitude, omega = orbits[point, body, 0], orbits[point, body, 1], orbits[point, body, 3]
            e, start = min(orbits[point, body, 2], 0.9999), orbits[point, body, 4] / (2 * math.pi)
            for i in range(len(time)):
                cycles = time[i] / period + start
                mean[i] = 2 * math.pi * (cycles - np.rint(cycles))
                m = abs(mean[i])
                # Both are upper bounds on E: from E − M ≤ e, and from sin E ≤ min(E, π − E).
                anomaly[i] = min(m + e, m / (1 - e), (m + e * math.pi) / (1 + e))
            for _ in range(1 if e < 0.25 else 2 if e < 0.7 else 3 if e < 0.9 else 5 if e < 0.992 else 9):
                for i in range(len(time)):
                    sin, cos = _sin_cos(anomaly[i])
                    excess, slope = anomaly[i] - e * sin - abs(mean[i]), 1 - e * cos
                    anomaly[i] -= excess * slope / (slope * slope - 0.5 * excess * e * sin)
            root = math.sqrt(1 - e * e)
            along, across = amplitude * math.cos(omega) * root * root, amplitude * math.sin(omega) * root
            for i in range(len(time)):
                sin, cos = _sin_cos(anomaly[i])
                step = (anomaly[i] - e * sin - abs(mean[i])) / (1 - e * cos)  # a last Newton step, for free
                sin, cos = sin - step * cos, cos + step * sin
                total[i] += (along * cos - across * (sin if mean[i] >= 0 else -sin)) / (1 - e * cos)
    return velocities
