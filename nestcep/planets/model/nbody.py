"""The velocities of a star whose planets pull on each other, by REBOUND (Rein & Liu 2012; Rein & Tamayo 2015).

The parameters are the Keplerian ones, as osculating Jacobi elements at the epoch, so light planets move as Keplerians
do. The orbits share one plane, whose inclination sets the masses. Units are days and au, with G = 1.
"""

from copy import copy
from importlib.util import find_spec
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.orbits import Setting
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.masses import AU, GM_EARTH, GM_SUN, mass_and_axis
from nestcep.priors import Uniform

# A step is this share of the quickest orbit, as fast as it goes at periastron.
STEP = 1 / 40
# Orbits that need more steps than this count as unstable, as do those that cross or come unbound.
MAX_STEPS = 500_000
DAY = 86_400.0
# A transit needs an orbit that is about this near to edge on.
TRANSIT_COSINE = 0.05
UNSTABLE = 1e6  # m/s


class Interacting(Likelihood):
    """The same parameters and priors as a `Likelihood`, and an isotropic inclination of the orbits' plane."""

    def __init__(self, keplerian: Likelihood, stellar_mass: float) -> None:
        if find_spec("rebound") is None:
            raise InputError('dynamics = "nbody" needs REBOUND. In the nestcep folder, run: pip install ".[nbody]"')
        noise, self.stellar_mass = copy(keplerian.noise), stellar_mass
        transits = any(planet.conjunction for planet in keplerian.orbits)
        inclination = Uniform(0, TRANSIT_COSINE if transits else 1)
        noise.sampled = noise.sampled | {"cos_inclination": (inclination, Setting.UNUSED)}
        super().__init__(noise, keplerian.orbits)

    def velocities(self, points: np.ndarray, time: np.ndarray) -> np.ndarray:
        """An unstable system gets velocities that no data allow."""
        sin_i = np.sqrt(np.maximum(1 - self.given(points)["cos_inclination"] ** 2, 1e-12))
        velocities = star_velocities(time, self.elements(points), sin_i, self.stellar_mass)
        return np.where(np.isnan(velocities), UNSTABLE * (-1) ** np.arange(len(time)), velocities)


def _start(elements: np.ndarray, masses: np.ndarray, star: float) -> Any:
    import rebound

    simulation = rebound.Simulation()
    simulation.integrator = "whfast"
    simulation.integrator.safe_mode = 0  # positions and velocities need to be in step only when they are read
    simulation.add(m=star)
    for (period, _, e, omega, anomaly), mass in zip(elements.tolist(), masses.tolist(), strict=True):
        # ω is the star's, so the planet's periastron is opposite.
        simulation.add(m=mass, P=period, e=e, omega=omega + np.pi, M=anomaly)
    simulation.move_to_com()
    return simulation


def _follow(simulation: Any, times: list[float], step: float) -> list[float]:
    """The star's velocity along y at times that run away from zero."""
    star, velocities = simulation.particles[0], []
    simulation.dt = step
    for time in times:
        simulation.integrate(time)
        velocities.append(star.vy)
    return velocities


def star_velocities(time: np.ndarray, elements: np.ndarray, sin_i: np.ndarray, stellar_mass: float) -> np.ndarray:
    """m/s (n, times), from `Orbit.elements` (n, planets, 5), sin i (n,) and solar masses. NaN if unstable."""
    velocities = np.full((len(elements), len(time)), np.nan)
    order = np.argsort(np.abs(time))
    sides = [(order[time[order] >= 0], 1), (order[time[order] < 0], -1)]
    elements = np.take_along_axis(elements, np.argsort(elements[:, :, :1], axis=1), axis=1)
    period, amplitude, e = elements[:, :, :3].T
    steps, inner = STEP * (period * (1 - e) ** 1.5).min(axis=0), np.full(len(elements), float(stellar_mass))
    masses, axes = np.empty((2, *period.shape))
    for i in range(len(period)):  # each orbits all that is inside it
        masses[i], axes[i] = mass_and_axis(period[i], amplitude[i] / sin_i, e[i], inner)
        inner += masses[i] * GM_EARTH / GM_SUN
    apart = (axes[:-1] * (1 + e[:-1]) < axes[1:] * (1 - e[1:])).all(axis=0)
    gm = DAY**2 / AU**3
    for point in np.flatnonzero(apart & (np.ptp(np.append(time, 0)) < MAX_STEPS * steps) & (inner < 2 * stellar_mass)):
        start = _start(elements[point], masses[:, point] * GM_EARTH * gm, stellar_mass * GM_SUN * gm)
        for (rows, sign), simulation in zip(sides, (start.copy(), start), strict=True):
            velocities[point, rows] = _follow(simulation, time[rows].tolist(), sign * steps[point])
            if not all(0 < orbit.a < 2 * axes[-1, point] for orbit in simulation.orbits()):
                velocities[point] = np.nan
                break
    return velocities * (AU / DAY * sin_i[:, None])
