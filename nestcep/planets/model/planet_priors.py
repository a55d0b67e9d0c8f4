"""The priors of a system's planets."""

from nestcep.errors import InputError
from nestcep.orbits import Orbit
from nestcep.planets.data.config import Config
from nestcep.planets.model.noise import Noise, chosen
from nestcep.priors import LogUniform, ModifiedJeffreys, Normal, Rayleigh

SHORTEST_PERIOD, LONGEST_BASELINES = 0.5, 2


def planet_orbits(config: Config, noise: Noise, count: int) -> list[Orbit]:
    """`count` planets: those that transit, those with period windows, then exchangeable ones."""
    amplitude = chosen(config.priors.semi_amplitude, ModifiedJeffreys(1, max(999, 3 * noise.range)))
    eccentricity = chosen(config.priors.eccentricity, Rayleigh(0.2, 0.99))
    period = chosen(config.priors.period, LogUniform(SHORTEST_PERIOD, max(LONGEST_BASELINES * noise.baseline, 10)))
    if count < len(config.transiting):
        raise InputError(f"{len(config.transiting)} planets transit, so a model cannot have {count}.")
    planets = []
    for known in config.transiting:
        if abs(known.conjunction - noise.epoch) > 30_000:
            raise InputError(
                f"the conjunction of {known.name}, {known.conjunction}, is not on the data's zero point "
                "of time. Count it as the file does."
            )
        own = Rayleigh(1e-9) if known.circular else eccentricity
        known_period = Normal(known.period, known.period_error)
        when = Normal(known.conjunction, known.conjunction_error)
        planets.append(Orbit(known.name, known_period, amplitude, own, conjunction=when))
    for index in range(count - len(planets)):
        free = index >= len(config.period_windows)
        prior = period if free else LogUniform(*config.period_windows[index])
        planets.append(Orbit(str(len(planets) + 1), prior, amplitude, eccentricity, exchangeable=free))
    return planets
