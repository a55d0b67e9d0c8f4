"""A planet's five parameters, in coordinates that are standard normal under the prior and do not wrap.

They are the period; the semi-amplitude K with the mean longitude λ at the epoch, as a point in a plane; and the
eccentricity e with ω, likewise. A transiting planet has its time of conjunction in place of λ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.planets.config import Config, Transiting
from nestcep.planets.noise import Noise, chosen
from nestcep.priors import LogUniform, ModifiedJeffreys, Normal, Polar, Prior, Rayleigh

SHORTEST_PERIOD, LONGEST_BASELINES = 0.5, 2


@dataclass(frozen=True)
class Planet:
    """`exchangeable` planets share one prior, so swapping their labels changes nothing."""

    label: str
    period: Prior
    amplitude: Prior
    eccentricity: Prior
    exchangeable: bool = False
    transit: Transiting | None = None

    def name(self, parameter: str) -> str:
        return f"{parameter}_{self.label}"

    @property
    def priors(self) -> dict[Any, Prior]:
        name, priors = self.name, dict[Any, Prior]({self.name("period"): self.period})
        if self.transit is None:
            priors[name("semi_amplitude"), name("longitude")] = Polar(self.amplitude)
        else:
            priors[name("semi_amplitude")] = self.amplitude
            priors[name("conjunction")] = Normal(self.transit.conjunction, self.transit.conjunction_error)
        return priors | {(name("eccentricity"), name("omega")): Polar(self.eccentricity)}

    def elements(self, given: Mapping[str, np.ndarray], epoch: float) -> np.ndarray:
        """Period, K, e, ω and the mean anomaly at the epoch, (n, 5)."""
        period, amplitude, e, omega = (
            given[self.name(p)] for p in ("period", "semi_amplitude", "eccentricity", "omega")
        )
        if self.transit is None:
            anomaly = given[self.name("longitude")] - omega
        else:  # at conjunction the true anomaly is π/2 − ω
            eccentric = 2 * np.arctan(np.sqrt((1 - e) / (1 + e)) * np.tan(np.pi / 4 - omega / 2))
            anomaly = eccentric - e * np.sin(eccentric) + 2 * np.pi * (epoch - given[self.name("conjunction")]) / period
        return np.column_stack([period, amplitude, e, omega, anomaly])


def line_up(config: Config, noise: Noise, count: int) -> list[Planet]:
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
        planets.append(Planet(known.name, Normal(known.period, known.period_error), amplitude, own, transit=known))
    for index in range(count - len(planets)):
        free = index >= len(config.period_windows)
        prior = period if free else LogUniform(*config.period_windows[index])
        planets.append(Planet(str(len(planets) + 1), prior, amplitude, eccentricity, exchangeable=free))
    return planets
