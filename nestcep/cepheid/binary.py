"""A companion's orbit in the velocities."""

from collections.abc import Mapping

import numpy as np

from nestcep.cepheid.star import Star
from nestcep.kepler import orbit_velocities
from nestcep.priors import LogUniform, ModifiedJeffreys, Prior, Uniform

ORBIT = ("orbit_period", "orbit_amplitude", "orbit_eccentricity", "orbit_omega", "orbit_anomaly")
# A companion must clear the supergiant, which takes some twenty pulsations an orbit.
SHORTEST_ORBIT, LONGEST_ORBIT = 20, 50_000.0


def orbit_priors(star: Star) -> dict[str, Prior]:
    period = LogUniform(SHORTEST_ORBIT * star.period, LONGEST_ORBIT)
    angle = Uniform(0, 2 * np.pi)
    return dict(zip(ORBIT, [period, ModifiedJeffreys(1, 50), Uniform(0, 0.8), angle, angle], strict=True))


def orbit_velocity(time: np.ndarray, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
    """km/s, (n, times). The mean anomaly is that at the median of the `time`s."""
    return orbit_velocities(
        time - np.median(time), np.column_stack([parameters[name] for name in ORBIT])[:, None, :]
    )
