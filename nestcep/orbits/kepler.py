"""Radial velocities of Keplerian orbits, compiled and batched."""

import math

import numpy as np

from nestcep.numerics.compiled import compiled, sin_cos


def orbit_velocities(time: np.ndarray, orbits: np.ndarray, *, rough: bool = False) -> np.ndarray:
    """Σ K [cos(ν + ω) + e cos ω] (n, times) for orbits (n, bodies, 5): period, K, e, ω, mean anomaly at time 0.

    The eccentric anomaly is good to 1e-9 up to e = 0.99. A `rough` curve takes two steps fewer and half the time, and
    is good to K e² / 2.
    """
    return _velocities(time, np.ascontiguousarray(orbits), 2 if rough else 0)


@compiled
def _velocities(time: np.ndarray, orbits: np.ndarray, skipped: int) -> np.ndarray:
    """Kepler's equation is solved by Halley's method with a number of steps set by e, so the loop over times has no
    branches."""
    velocities = np.zeros((len(orbits), len(time)))
    mean, anomaly = np.empty(len(time)), np.empty(len(time))
    for point in range(len(orbits)):
        total = velocities[point]
        for body in range(orbits.shape[1]):
            period, amplitude, omega = orbits[point, body, 0], orbits[point, body, 1], orbits[point, body, 3]
            e, start = min(orbits[point, body, 2], 0.9999), orbits[point, body, 4] / (2 * math.pi)
            frequency, steep, shallow = 1 / period, 1 / (1 - e), 1 / (1 + e)
            for i in range(len(time)):
                cycles = time[i] * frequency + start
                mean[i] = 2 * math.pi * (cycles - np.rint(cycles))
                m = abs(mean[i])
                # Both are upper bounds on E: from E − M ≤ e, and from sin E ≤ min(E, π − E).
                anomaly[i] = min(m + e, m * steep, (m + e * math.pi) * shallow)
            for _ in range((1 if e < 0.25 else 2 if e < 0.7 else 3 if e < 0.9 else 5 if e < 0.992 else 9) - skipped):
                for i in range(len(time)):
                    sin, cos = sin_cos(anomaly[i])
                    excess, slope = anomaly[i] - e * sin - abs(mean[i]), 1 - e * cos
                    anomaly[i] -= excess * slope / (slope * slope - 0.5 * excess * e * sin)
            root = math.sqrt(1 - e * e)
            along, across = amplitude * math.cos(omega) * root * root, amplitude * math.sin(omega) * root
            for i in range(len(time)):
                sin, cos = sin_cos(anomaly[i])
                # A last Newton step, with both sine and cosine left multiplied by its slope, to save a division.
                excess, slope = anomaly[i] - e * sin - abs(mean[i]), 1 - e * cos
                sin, cos = sin * slope - excess * cos, cos * slope + excess * sin
                total[i] += (along * cos - across * (sin if mean[i] >= 0 else -sin)) / (slope - e * cos)
    return velocities
