"""Simulated stars, for the demo and for testing an analysis against a known truth."""

from dataclasses import dataclass

import numpy as np

from nestcep.cepheid.data import physics
from nestcep.cepheid.data.options import Options
from nestcep.cepheid.data.rows import Ephemeris
from nestcep.cepheid.data.star import Star
from nestcep.numerics import harmonics
from nestcep.readers import Series

START = 2_446_000.0
ERRORS = {"velocity": 0.6, "V": 0.012, "K": 0.012}


@dataclass(frozen=True)
class Simulation:
    """A star, and the true value of each averaged quantity."""

    star: Star
    truth: dict[str, float]


def _sawtooth(amplitude: float, phase: float, order: int, rng: np.random.Generator) -> np.ndarray:
    """The harmonics of a curve that falls steeply and rises slowly."""
    j = np.arange(1, order + 1)
    angles = j * phase + np.pi / 2 + 0.2 * rng.standard_normal(order) * (j > 1)
    return (-amplitude * 0.42 ** (j - 1) * np.exp(1j * angles)).view(float)


def simulate(
    *,
    distance: float = 1500.0,
    period: float = 10.0,
    latitude: float = 1.5,
    ebv: float = 0.3,
    rows: tuple[int, int, int] = (80, 120, 40),
    orders: tuple[int, int] = (5, 4),
    years: float = 25.0,
    noise: float = 1.0,
    sources: int = 1,
    drift: float = 0.0,
    outliers: float = 0.0,
    seed: int | None = None,
    name: str = "Simulated Cepheid",
) -> Simulation:
    """A classical Cepheid at `distance` (pc), obeying the default constants and the period-radius relation.

    `rows` counts the velocity, V and K rows, and `orders` the harmonics of the first two. `noise` scales errors of
    0.6 km/s and 0.012 mag. With several `sources`, each has its own years, an offset (1 km/s or 0.02 mag rms) and
    scatter beyond its stated errors, and every third states none. `drift` is dP/dt in s/yr, and `outliers` the
    share of rows that are off by 10 to 30 errors.
    """
    rng, constants = np.random.default_rng(seed), Options().physics("V-K", period, ebv)
    span, radius = 365.25 * years, 10 ** (1.136 + 0.684 * np.log10(period))
    ephemeris = Ephemeris(START + span / 2, period, -drift / (2 * period**2 * 86_400 * 365.25))
    velocity, light = _sawtooth(15.0, 0.0, orders[0], rng), _sawtooth(0.33, 0.0, orders[1], rng)
    diameter, shift = radius / float(physics.radius(1.0, distance)), rng.normal(0, 0.01)
    constant, per_light, per_size = constants.colour_terms()
    # The mean V₀ that makes (V−K)₀ that of a Cepheid of this period.
    mean_light = (constant + per_size * np.log10(diameter) + 1.1 + 0.5 * np.log10(period)) / (1 - per_light)
    mean_velocity = rng.normal(0, 20)

    def curve(kind: str, theta: np.ndarray) -> np.ndarray:
        if kind == "velocity":
            return mean_velocity + harmonics.columns(theta, orders[0]) @ velocity
        v = mean_light + harmonics.columns(theta, orders[1]) @ light
        integral = harmonics.columns(theta + 2 * np.pi * shift, orders[0]) @ harmonics.differentiate(velocity, -1)
        size = diameter + physics.angular_gain(period, constants.projection, distance) * integral
        return constants.extinction(kind) + (v if kind == "V" else constant + per_light * v + per_size * np.log10(size))

    series = {}
    for (kind, error), count in zip(ERRORS.items(), rows, strict=True):
        source = np.arange(count) % sources
        time = START + span * (source + rng.random(count)) / sources
        offsets, excess = rng.normal(0, 1.0 if kind == "velocity" else 0.02, sources), rng.random(sources)
        if sources == 1:
            offsets = excess = np.zeros(1)
        errors = noise * error * np.hypot(1, excess)[source]
        wild = (rng.random(count) < outliers) * rng.choice([-1, 1], count) * rng.uniform(10, 30, count)
        values = curve(kind, ephemeris.angle(time)) + offsets[source] + errors * (rng.standard_normal(count) + wild)
        stated = np.where(source % 3 == 2, np.nan, noise * error)
        series[kind] = Series(time, values, stated, np.char.add("observer ", (source + 1).astype(str)), "simulation")
    star = Star(
        name=name,
        period=period,
        epoch=ephemeris.epoch,
        ebv=ebv,
        latitude=latitude,
        velocities=series.pop("velocity"),
        photometry=series,
    )
    modulus = 5 * np.log10(distance / 10)
    truth = {"distance": distance, "distance_statistical": distance}
    truth |= {"distance_modulus": modulus, "parallax": 1000 / distance}
    truth |= {"radius": radius, "angular_diameter": diameter, "absolute_magnitude": mean_light - modulus}
    truth |= {"mean_velocity": mean_velocity, "phase_shift": shift, "period": period, "period_drift": drift}
    return Simulation(star, {name: float(value) for name, value in truth.items()})
