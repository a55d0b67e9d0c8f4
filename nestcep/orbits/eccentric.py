"""A Keplerian periodogram for very eccentric orbits, which a sinusoid's periodogram takes for their harmonics.

Such an orbit is a spike at each periastron, and the data can show it only if some rows fall on one. So the time of
periastron is put at one of the most extreme rows, and only the frequency is scanned.
"""

import numpy as np

from nestcep.numerics.compiled import compiled
from nestcep.orbits.kepler import orbit_velocities
from nestcep.orbits.orbit import Orbit

ECCENTRICITIES = (0.65, 0.82, 0.91, 0.96)
# A curve is looked up at so many phases, which is eight to a spike of the highest eccentricity.
PHASES = 8192
# The spike lasts about (1 − e)^1.5 / π of a period. A step in frequency moves it by this many (1 − e)^1.5 periods over
# the baseline. A scan has up to so many steps for each unit of effort, which sets its shortest period.
STEP, FREQUENCIES = 0.7, 10_000
# So many rows are tried as the periastron, chosen from among twice as many of the most extreme.
ANCHORS = 3
# A longer series is cut to this many rows: the most extreme for one half, and any others for the rest.
MAX_ROWS = 400


@compiled
def _best_fit(
    days: np.ndarray, weights: np.ndarray, pulled: np.ndarray, curves: np.ndarray, frequencies: np.ndarray
) -> tuple[float, float, float, float]:
    """The greatest fall in χ² beside a constant, its frequency, and the sizes of the two `curves` (2, PHASES) there."""
    best, total = (0.0, frequencies[0], 0.0, 0.0), weights.sum()
    for frequency in frequencies:
        sx = sy = xx = xy = yy = px = py = np.float32(0)
        for i in range(len(days)):
            cycles = days[i] * frequency
            phase = np.uint32(np.int32((cycles - np.floor(cycles)) * (PHASES - 1) + 0.5))
            x, y = curves[0, phase], curves[1, phase]
            sx, sy, px, py = sx + weights[i] * x, sy + weights[i] * y, px + pulled[i] * x, py + pulled[i] * y
            xx, xy, yy = xx + weights[i] * x * x, xy + weights[i] * x * y, yy + weights[i] * y * y
        # The ridge keeps a fit from raising a spike that no row has seen.
        a, b, c = xx - sx * sx / total + 0.1, xy - sx * sy / total, yy - sy * sy / total + 0.1
        along, across = (c * px - b * py) / (a * c - b * b), (a * py - b * px) / (a * c - b * b)
        if along * px + across * py > best[0]:
            best = (along * px + across * py, frequency, along, across)
    return best


def eccentric_orbits(
    time: np.ndarray, residuals: np.ndarray, weights: np.ndarray, orbit: Orbit, effort: int, rng: np.random.Generator
) -> np.ndarray:
    """The best orbit of each scan, as `Orbit.elements` (scans, 5), the best first. The arrays are (rows,)."""
    rows = np.argsort(-np.square(residuals) * weights)
    anchors = [rows[0], *rng.permutation(rows[1 : 2 * ANCHORS])[: ANCHORS - 1]]
    rows = np.append(rows[: MAX_ROWS // 2], rng.permutation(rows[MAX_ROWS // 2 :])[: MAX_ROWS // 2])
    weights = (weights[rows] / weights[rows].mean()).astype(np.float32)
    pulled = (weights * (residuals[rows] - np.average(residuals[rows], weights=weights))).astype(np.float32)
    (high, low), fits = 1 / orbit.period.transform([1e-9, 1 - 1e-9]), []
    for e in np.unique(np.minimum(ECCENTRICITIES, orbit.eccentricity.transform([1 - 1e-9]))):
        shapes = np.array([[[1, 1, e, 0, 0]], [[1, 1, e, np.pi / 2, 0]]])
        curves = orbit_velocities(np.linspace(0, 1, PHASES), shapes).astype(np.float32)
        step = min(STEP * (1 - e) ** 1.5 / np.ptp(time), (high - low) / 20)
        for anchor in time[anchors]:
            frequencies = low + step * (rng.random() + np.arange(min(FREQUENCIES * effort, int((high - low) / step))))
            gain, frequency, along, across = _best_fit(time[rows] - anchor, weights, pulled, curves, frequencies)
            size, omega = np.hypot(along, across), np.arctan2(across, along)
            fits.append((-gain, 1 / frequency, size, e, omega, -2 * np.pi * frequency * anchor))
    return np.array(sorted(fits))[:, 1:]
