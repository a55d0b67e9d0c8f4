"""Fits of simulated data, of the kinds that astronomers run, for counting likelihood calls.

Each is a function that returns the priors and ln L of points (n, ndim). They need batman-package, radvel and celerite2.
The emulator was developed on those in DEVELOPED. Those in HELD_OUT were written after it was frozen.
"""

from common import SHARED

import runpy
import zlib
from functools import cache

import numpy as np

import nestcep
from nestcep.priors import LogUniform, Normal, Uniform


def gaussian(residuals, errors):
    return -0.5 * np.sum((residuals / errors) ** 2 + np.log(2 * np.pi * errors**2), axis=-1)


def one_by_one(function):
    return lambda points: np.array([function(*point) for point in points])


def columns(points):
    """The parameters as columns (n, 1), which broadcast against the data."""
    return points.T[:, :, None]


def batman_transit():
    """A hot Jupiter, with quadratic limb darkening, a baseline with a slope, and jitter."""
    import batman

    time, orbit = np.linspace(-0.12, 0.12, 240), batman.TransitParams()
    orbit.per, orbit.ecc, orbit.w, orbit.limb_dark = 3.5, 0.0, 90.0, "quadratic"

    def flux(centre, radius, axis, impact, q1, q2, level, slope):
        orbit.t0, orbit.rp, orbit.a, orbit.inc = centre, radius, axis, np.degrees(np.arccos(impact / axis))
        orbit.u = [2 * np.sqrt(q1) * q2, np.sqrt(q1) * (1 - 2 * q2)]
        return batman.TransitModel(orbit, time).light_curve(orbit) * (level + slope * time)

    data = flux(0.002, 0.11, 8.5, 0.45, 0.4, 0.35, 1, 0.001) + np.random.default_rng(1).normal(0, 6e-4, 240)
    priors = {"centre": Uniform(-0.04, 0.04), "radius": Uniform(0.02, 0.25), "axis": LogUniform(3, 25)}
    priors |= {"impact": Uniform(0, 1), "q1": Uniform(0, 1), "q2": Uniform(0, 1), "level": Normal(1, 0.005)}
    priors |= {"slope": Normal(0, 0.01), "jitter": LogUniform(1e-5, 1e-2)}
    return priors, one_by_one(lambda *p: gaussian(data - flux(*p[:-1]), np.hypot(4e-4, p[-1])))


def radvel_orbits():
    """Two planets whose periods are known to a few per cent. An eccentricity over 0.9 is impossible."""
    import radvel

    rng = np.random.default_rng(2)
    time = np.sort(rng.uniform(0, 300, 70))

    def orbit(period, transit, cosine, sine, amplitude):
        e, omega = cosine**2 + sine**2, np.arctan2(sine, cosine)
        periastron = radvel.orbit.timetrans_to_timeperi(transit, period, e, omega)
        return radvel.kepler.rv_drive(time, np.array([period, periastron, e, omega, amplitude]))

    def log_l(*p):
        if max(np.hypot(*p[2:4]), np.hypot(*p[7:9])) ** 2 > 0.9:
            return -np.inf
        return gaussian(data - orbit(*p[:5]) - orbit(*p[5:10]) - p[10], np.hypot(1.5, p[11]))

    data = orbit(20.88, 150, 0.3, 0.2, 9) + orbit(61.2, 140, -0.2, 0.35, 6) + 2 + rng.normal(0, 2.2, 70)
    priors = {}
    for name, period, transit in ("b", 20.9, 150.3), ("c", 60.5, 141):
        priors |= {f"period_{name}": Normal(period, 0.015 * period), f"transit_{name}": Normal(transit, 0.07 * period)}
        priors |= {f"cos_{name}": Uniform(-1, 1), f"sin_{name}": Uniform(-1, 1), f"k_{name}": Uniform(0, 30)}
    return priors | {"offset": Uniform(-20, 20), "jitter": Uniform(0, 15)}, one_by_one(log_l)


def line_spectrum():
    """H alpha with a narrow and a broad part, and the [N II] doublet, on a sloping continuum."""
    wave = np.linspace(6450, 6700, 250)

    def spectrum(shift, narrow, alpha, nitrogen, offset, broad, wing, level, slope):
        def line(centre, width):
            return np.exp(-0.5 * ((wave - centre - shift) / width) ** 2)

        doublet = line(6583.5, narrow) + line(6548.0, narrow) / 3
        lines = alpha * line(6562.8, narrow) + nitrogen * doublet + wing * line(6562.8 + offset, broad)
        return lines + level + slope * (wave - 6575) / 100

    data = spectrum(3.1, 2.6, 9, 6, -4, 22, 2.2, 5, 0.3) + np.random.default_rng(3).normal(0, 0.5, 250)
    priors = {"shift": Uniform(-10, 10), "narrow": LogUniform(1, 8), "alpha": Uniform(0, 30)}
    priors |= {"nitrogen": Uniform(0, 30), "offset": Uniform(-20, 20), "broad": LogUniform(8, 60)}
    priors |= {"wing": Uniform(0, 10), "level": Uniform(0, 10), "slope": Normal(0, 1)}
    return priors, lambda points: gaussian(data - spectrum(*columns(points)), 0.5)


def dust_sed():
    """Cold and warm modified blackbodies, whose masses, temperatures and slope lie along a thin curved ridge."""
    microns = np.array([24, 37, 70, 100, 160, 250, 350, 500, 850, 1300])

    def sed(cold_mass, cold, warm_mass, warm, beta):
        planck = cold_mass / np.expm1(14388 / microns / cold) + warm_mass / np.expm1(14388 / microns / warm)
        return planck * (250 / microns) ** (3 + beta)

    errors = 0.06 * (truth := sed(100, 19, 0.6, 48, 1.8))
    data = truth + np.random.default_rng(4).normal(0, errors)
    priors = {"cold_mass": LogUniform(1, 1e4), "cold": Uniform(8, 35), "warm_mass": LogUniform(1e-3, 100)}
    priors |= {"warm": Uniform(35, 100), "beta": Uniform(0.5, 3)}
    return priors, lambda points: gaussian(data - sed(*columns(points)), errors)


def noisy_sed():
    """The same, with a numerical noise of 0.1 in ln L."""
    priors, log_l = dust_sed()

    def noise(points):
        return np.sqrt(12) * (np.array([zlib.crc32(point.tobytes()) for point in points]) / 2**32 - 0.5)

    return priors, lambda points: log_l(points) + 0.1 * noise(points)


def two_redshifts():
    """One emission line and a weak continuum break: H alpha at a low redshift, or [O III] at a higher one."""
    wave = np.linspace(7000, 9000, 60)

    def spectrum(redshift, strength, width, level):
        rest = wave / (1 + redshift)
        lines = sum(np.exp(-0.5 * ((rest - centre) * (1 + redshift) / width) ** 2) for centre in (6563, 5007))
        return strength * lines + level * (1 + 0.03 * (rest - 5800) / 1000)

    data = spectrum(0.23, 5, 150, 2) + np.random.default_rng(5).normal(0, 0.5, 60)
    priors = {"redshift": Uniform(0.05, 0.8), "strength": Uniform(0, 20), "width": Uniform(50, 400)}
    return priors | {"level": Uniform(0, 10)}, lambda points: gaussian(data - spectrum(*columns(points)), 0.5)


def twin_lines():
    """Two lines with the same priors, so the posterior has two copies."""
    wave = np.linspace(0, 100, 150)

    def spectrum(first, first_width, first_height, second, second_width, second_height, level):
        lines = first_height * np.exp(-0.5 * ((wave - first) / first_width) ** 2)
        return level + lines + second_height * np.exp(-0.5 * ((wave - second) / second_width) ** 2)

    data = spectrum(41, 5, 4, 57, 4, 2.5, 1) + np.random.default_rng(6).normal(0, 0.4, 150)
    priors = {}
    for name in "ab":
        priors |= {f"centre_{name}": Uniform(25, 75), f"width_{name}": Uniform(2, 12), f"peak_{name}": Uniform(0, 10)}
    return priors | {"level": Normal(0, 3)}, lambda points: gaussian(data - spectrum(*columns(points)), 0.4)


FROM_SHARED = "dark_energy", "transit", "logistic"
DEVELOPED = *FROM_SHARED, "batman_transit", "radvel_orbits", "line_spectrum", "dust_sed", "noisy_sed"
DEVELOPED += "two_redshifts", "twin_lines"
HELD_OUT = ()


@cache
def model_named(name):
    if name not in FROM_SHARED:
        return nestcep.Model(name, *globals()[name](), vectorized=True)
    ndim, transform, log_l = runpy.run_path(SHARED.parent / "cases/slow_problems.py")["PROBLEMS"][name]
    return nestcep.Model.from_transform(name, [f"x{i}" for i in range(ndim)], transform, log_l, vectorized=True)
