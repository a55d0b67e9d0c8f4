"""Fits of simulated data, of the kinds that astronomers run, for counting likelihood calls.

Each is a function that returns the priors and ln L of points (n, ndim). They need batman-package, radvel and celerite2.
The emulator was developed on those in DEVELOPED. Those in HELD_OUT were written after it was frozen.
"""

from common import SHARED

import runpy
import zlib
from functools import cache

import numpy as np
from scipy.special import gammaln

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


def microlensing():
    """A point lens with blended light, where the impact parameter, time scale and source flux trade off."""
    time = np.linspace(-60, 60, 120)

    def flux(peak, impact, crossing, source, blend):
        u = np.hypot(impact, (time - peak) / crossing)
        return source * (u**2 + 2) / (u * np.sqrt(u**2 + 4)) + blend

    data = flux(3, 0.2, 24, 1, 0.6) + np.random.default_rng(11).normal(0, 0.12, 120)
    priors = {"peak": Uniform(-30, 30), "impact": Uniform(0, 1.5), "crossing": LogUniform(2, 200)}
    priors |= {"source": LogUniform(0.05, 10), "blend": Uniform(-1, 3)}
    return priors, lambda points: gaussian(data - flux(*columns(points)), 0.12)


def rotation_curve():
    """An NFW halo and a stellar disc, whose masses trade off."""
    radius = np.linspace(1, 25, 30)

    def speed(virial, concentration, disc):
        def mass(x):
            return np.log1p(x) - x / (1 + x)

        x, stars = radius / (virial / 0.7), 150 * (radius / 6.6) ** 1.1 / ((radius / 6.6) ** 2 + 0.61) ** 0.715
        return np.sqrt(virial**2 * mass(concentration * x) / (x * mass(concentration)) + disc * stars**2)

    data = speed(130, 9, 0.6) + np.random.default_rng(12).normal(0, 4, 30)
    priors = {"virial": LogUniform(30, 500), "concentration": LogUniform(1, 50), "disc": Uniform(0, 2)}
    return priors, lambda points: gaussian(data - speed(*columns(points)), 4)


def xray_spectrum():
    """Poisson counts from an absorbed power law, a blackbody and a weak iron line."""
    energy = np.geomspace(0.4, 10, 100)

    def counts(column, index, norm, temperature, thermal, line, iron):
        body = thermal * (energy / temperature) ** 2 / np.expm1(energy / temperature)
        source = norm * energy**-index + body + iron * np.exp(-0.5 * ((energy - line) / 0.2) ** 2)
        return 0.5 + energy * source * np.exp(-2 * column * energy**-2.6)

    data = np.random.default_rng(13).poisson(counts(0.15, 1.8, 120, 0.2, 300, 6.4, 3))
    priors = {"column": LogUniform(0.01, 10), "index": Uniform(1, 3), "norm": LogUniform(10, 1000)}
    priors |= {"temperature": LogUniform(0.05, 1), "thermal": LogUniform(10, 1e4), "line": Uniform(6, 7)}

    def log_l(points):
        return (data * np.log(expected := counts(*columns(points))) - expected - gammaln(data + 1)).sum(axis=1)

    return priors | {"iron": Uniform(0, 10)}, log_l


def sersic_galaxy():
    """An image of a galaxy with a Sérsic profile, on a flat sky."""
    x, y = (np.mgrid[-7:8, -7:8] + 0.5).reshape(2, -1)

    def image(x0, y0, brightness, size, index, ratio, angle, sky):
        along = (x - x0) * np.cos(angle) + (y - y0) * np.sin(angle)
        across = (y - y0) * np.cos(angle) - (x - x0) * np.sin(angle)
        radius = np.sqrt(along**2 + (across / ratio) ** 2 + 0.5) / size
        return sky + brightness * np.exp(-(2 * index - 1 / 3) * (radius ** (1 / index) - 1))

    data = image(0.4, -0.7, 6, 3.5, 2, 0.6, 1.1, 10) + np.random.default_rng(14).normal(0, 1.2, 225)
    priors = {"x0": Uniform(-3, 3), "y0": Uniform(-3, 3), "brightness": LogUniform(0.3, 100), "size": LogUniform(1, 12)}
    priors |= {"index": Uniform(0.5, 6), "ratio": Uniform(0.1, 1), "angle": Uniform(0, np.pi), "sky": Normal(10, 3)}
    return priors, lambda points: gaussian(data - image(*columns(points)), 1.2)


def celerite_star():
    """A damped oscillation and white noise in a light curve, by celerite2."""
    import celerite2

    rng = np.random.default_rng(15)
    time = np.sort(rng.uniform(0, 60, 150))

    def process(sigma, period, quality, jitter, mean):
        kernel = celerite2.terms.SHOTerm(sigma=sigma, rho=period, Q=quality)
        return celerite2.GaussianProcess(kernel, t=time, yerr=np.hypot(0.2, jitter), mean=mean)

    data = process(1, 6, 3, 0.15, 0).dot_tril(rng.standard_normal(150))
    priors = {"sigma": LogUniform(0.05, 20), "period": LogUniform(1, 50), "quality": LogUniform(0.3, 100)}
    priors |= {"jitter": LogUniform(0.01, 3), "mean": Normal(0, 2)}
    return priors, one_by_one(lambda *p: process(*p).log_likelihood(data))


def eccentric_planet():
    """One eccentric planet seen by two instruments, with a trend, by RadVel."""
    import radvel

    rng = np.random.default_rng(16)
    time, second = np.sort(rng.uniform(-400, 400, 60)), np.arange(60) % 3 == 0

    def velocity(period, periastron, e, omega, amplitude, offset, other, slope):
        orbit = radvel.kepler.rv_drive(time, np.array([period, periastron, e, omega, amplitude]))
        return orbit + np.where(second, other, offset) + slope * time

    data = velocity(112, 20, 0.45, 2.2, 25, 3, -8, 0.01) + rng.normal(0, np.where(second, 5, 3))
    priors = {"period": Uniform(100, 125), "periastron": Uniform(-35, 75), "e": Uniform(0, 0.9)}
    priors |= {"omega": Uniform(0, 2 * np.pi), "k": LogUniform(1, 200), "offset": Normal(0, 30), "other": Normal(0, 30)}
    priors |= {"slope": Normal(0, 0.05), "jitter": LogUniform(0.1, 30), "other_jitter": LogUniform(0.1, 30)}
    return priors, one_by_one(lambda *p: gaussian(data - velocity(*p[:8]), np.hypot(2, np.where(second, p[9], p[8]))))


def supernova_light_curve():
    """Bazin's function in three bands, with a shared time of explosion and a shared rise."""
    time = np.tile(np.linspace(-20, 100, 30), 3)
    band = np.repeat(np.arange(3), 30)

    def flux(points):
        start, rise, (peak, fall, floor) = points[:, :1], points[:, 1:2], np.hsplit(points[:, 2:11], 3)
        shape = np.exp(-(time - start) / fall[:, band]) / (1 + np.exp(-(time - start) / rise))
        return peak[:, band] * shape + floor[:, band]

    data = flux(np.array([[8, 3, 90, 120, 100, 18, 27, 38, 0, 1, -1]]))[0] + np.random.default_rng(17).normal(0, 4, 90)
    priors = {"start": Uniform(-10, 40), "rise": LogUniform(0.5, 15)}
    for name, prior in ("peak", LogUniform(10, 1000)), ("fall", LogUniform(5, 150)), ("floor", Normal(0, 10)):
        priors |= {f"{name}_{band}": prior for band in "gri"}
    return priors | {"scatter": Uniform(0, 15)}, lambda p: gaussian(data - flux(p), np.hypot(3, p[:, 11:]))


def absorption_lines():
    """Four saturating absorption lines, each in its own window, on a curved continuum."""
    speed = np.linspace(-1, 1, 200)

    def spectrum(points):
        centres, widths, depths = (x[:, :, None] for x in np.hsplit(points[:, :12], 3))
        depth = (depths * np.exp(-(((speed - centres) / widths) ** 2))).sum(axis=1)
        return np.exp(-depth) * (points[:, 12:] @ speed ** np.arange(3)[:, None])

    truth = [-0.62, -0.18, 0.13, 0.66, 0.07, 0.1, 0.06, 0.09, 1.5, 3, 0.8, 0.5, 1, 0.03, -0.05]
    data = spectrum(np.array([truth]))[0] + np.random.default_rng(18).normal(0, 0.04, 200)
    priors = {f"centre_{i}": Uniform(middle - 0.15, middle + 0.15) for i, middle in enumerate([-0.6, -0.2, 0.2, 0.6])}
    for name, prior in ("width", LogUniform(0.03, 0.25)), ("depth", LogUniform(0.1, 10)):
        priors |= {f"{name}_{i}": prior for i in range(4)}
    priors |= {"level": Normal(1, 0.1), "slope": Normal(0, 0.1), "curve": Normal(0, 0.1)}
    return priors, lambda points: gaussian(data - spectrum(points), 0.04)


FROM_SHARED = "dark_energy", "transit", "logistic"
DEVELOPED = *FROM_SHARED, "batman_transit", "radvel_orbits", "line_spectrum", "dust_sed", "noisy_sed"
DEVELOPED += "two_redshifts", "twin_lines"
HELD_OUT = "rotation_curve", "microlensing", "celerite_star", "xray_spectrum", "sersic_galaxy", "eccentric_planet"
HELD_OUT += "supernova_light_curve", "absorption_lines"


@cache
def model_named(name):
    if name not in FROM_SHARED:
        return nestcep.Model(name, *globals()[name](), vectorized=True)
    ndim, transform, log_l = runpy.run_path(SHARED.parent / "cases/slow_problems.py")["PROBLEMS"][name]
    return nestcep.Model.from_transform(name, [f"x{i}" for i in range(ndim)], transform, log_l, vectorized=True)


# ln Z from `speed_calls.py truths`, which uses no emulator. Each is good to about 0.01.
TRUTHS = {"dark_energy": -33.998, "transit": 1386.413, "logistic": -175.49, "batman_transit": 1429.838}
TRUTHS |= {"radvel_orbits": -171.772, "line_spectrum": -214.314, "dust_sed": -5.468, "noisy_sed": -5.463}
TRUTHS |= {"two_redshifts": -54.508, "twin_lines": -98.9}
TRUTHS |= {"rotation_curve": -90.635, "microlensing": 67.754, "celerite_star": -96.143, "xray_spectrum": -349.609}
TRUTHS |= {"sersic_galaxy": -382.641, "eccentric_planet": -198.197, "supernova_light_curve": -294.837}
TRUTHS |= {"absorption_lines": 313.48}
