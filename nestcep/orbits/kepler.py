"""Radial velocities of Keplerian orbits, compiled and batched."""

import math

import numpy as np

from nestcep.numerics.compiled import compiled, lean, sin_cos

MOST_ECCENTRIC = 0.9999


def orbit_velocities(time: np.ndarray, orbits: np.ndarray, *, rough: bool = False) -> np.ndarray:
    """Σ K [cos(ν + ω) + e cos ω] (n, times) for orbits (n, bodies, 5): period, K, e, ω, mean anomaly at time 0.

    The eccentric anomaly is good to 1e-9 up to e = 0.99. A `rough` curve takes two steps fewer and half the time, and
    is good to K e² / 2.
    """
    return _velocities(time, np.ascontiguousarray(orbits), 2 if rough else 0)


@lean
def solve_kepler(time: np.ndarray, period: float, e: float, anomaly: float, skipped: int, true: np.ndarray) -> None:
    """Put cos ν and sin ν into `true` (2, times), for an orbit with this mean `anomaly` at time 0.

    Kepler's equation is solved by Halley's method with a number of steps set by e, so the loops have no branches.
    """
    mean, eccentric = true[0], true[1]
    frequency, start, steep, shallow = 1 / period, anomaly / (2 * math.pi), 1 / (1 - e), 1 / (1 + e)
    for i in range(len(time)):
        cycles = time[i] * frequency + start
        mean[i] = 2 * math.pi * (cycles - np.rint(cycles))
        m = abs(mean[i])
        # All three are upper bounds on E: from E − M ≤ e, and from sin E ≤ min(E, π − E).
        eccentric[i] = min(m + e, m * steep, (m + e * math.pi) * shallow)
    for _ in range((1 if e < 0.25 else 2 if e < 0.7 else 3 if e < 0.9 else 5 if e < 0.992 else 9) - skipped):
        for i in range(len(time)):
            sin, cos = sin_cos(eccentric[i])
            excess, slope = eccentric[i] - e * sin - abs(mean[i]), 1 - e * cos
            eccentric[i] -= excess * slope / (slope * slope - 0.5 * excess * e * sin)
    root = math.sqrt(1 - e * e)
    for i in range(len(time)):
        sin, cos = sin_cos(eccentric[i])
        # A last Newton step, with both sine and cosine left multiplied by its slope, to save a division.
        excess, slope = eccentric[i] - e * sin - abs(mean[i]), 1 - e * cos
        sin, cos = sin * slope - excess * cos, cos * slope + excess * sin
        nearness = 1 / (slope - e * cos)
        eccentric[i] = root * (sin if mean[i] >= 0 else -sin) * nearness
        mean[i] = (cos - e * slope) * nearness


@lean
def add_orbit(true: np.ndarray, amplitude: float, e: float, omega: float, total: np.ndarray) -> None:
    """Add K [cos(ν + ω) + e cos ω] to `total` (times,), from cos ν and sin ν (2, times)."""
    along, across = amplitude * math.cos(omega), amplitude * math.sin(omega)
    for i in range(len(total)):
        total[i] += along * (true[0, i] + e) - across * true[1, i]


@compiled
def _velocities(time: np.ndarray, orbits: np.ndarray, skipped: int) -> np.ndarray:
    velocities, true = np.zeros((len(orbits), len(time))), np.empty((2, len(time)))
    for point in range(len(orbits)):
        for orbit in orbits[point]:
            e = min(orbit[2], MOST_ECCENTRIC)
            solve_kepler(time, orbit[0], e, orbit[4], skipped, true)
            add_orbit(true, orbit[1], e, orbit[3], velocities[point])
    return velocities
