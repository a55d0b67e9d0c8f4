"""A companion's orbit in the velocities."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nestcep.orbits import orbit_velocities
from nestcep.priors import LogUniform, ModifiedJeffreys, Polar, Prior, Uniform

ORBIT = ("orbit_period", "orbit_amplitude", "orbit_eccentricity")
# A companion must clear the supergiant, which takes some twenty pulsations an orbit.
SHORTEST_ORBIT, LONGEST_ORBIT = 20, 50_000.0


def orbit_priors(period: float) -> dict[str, Prior]:
    """The default priors of the orbit's period (d), K (km/s) and e, for a star that pulsates with this period."""
    priors = [LogUniform(SHORTEST_ORBIT * period, LONGEST_ORBIT), ModifiedJeffreys(1, 50), Uniform(0, 0.8)]
    return dict(zip(ORBIT, priors, strict=True))


def with_angles(priors: Mapping[str, Prior]) -> dict[Any, Prior]:
    """The orbit's five priors: K goes with the mean longitude at the median time, and e with ω."""
    period, amplitude, eccentricity = ORBIT
    return {
        period: priors[period],
        (amplitude, "orbit_longitude"): Polar(priors[amplitude]),
        (eccentricity, "orbit_omega"): Polar(priors[eccentricity]),
    }


def orbit_velocity(time: np.ndarray, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
    """The star's orbital velocity in km/s, (n, times), for n sets of `parameters`."""
    angles = [parameters["orbit_omega"], parameters["orbit_longitude"] - parameters["orbit_omega"]]
    elements = np.column_stack([*(parameters[name] for name in ORBIT), *angles])
    return orbit_velocities(time - np.median(time), elements[:, None, :])
