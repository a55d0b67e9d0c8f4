"""An orbit's five parameters, in coordinates that are standard normal under the prior and do not wrap.

They are the period; the semi-amplitude K with the mean longitude λ at time zero, as a point in a plane; and the
eccentricity e with ω, likewise. An orbit with a known time of conjunction has that time in place of λ.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nestcep.numerics.compiled import lean
from nestcep.priors import Polar, Prior

ORBIT_SIZE = 5


@lean
def anomaly_before_conjunction(period: Any, e: Any, omega: Any, days: Any) -> Any:
    """The mean anomaly so many `days` before a conjunction, at which the true anomaly is π/2 − ω."""
    eccentric = 2 * np.arctan(np.sqrt((1 - e) / (1 + e)) * np.tan(np.pi / 4 - omega / 2))
    return eccentric - e * np.sin(eccentric) - 2 * np.pi * days / period


@dataclass(frozen=True)
class Orbit:
    """The priors of one orbit. `exchangeable` orbits share theirs, so swapping their labels changes nothing."""

    label: str
    period: Prior
    amplitude: Prior
    eccentricity: Prior
    exchangeable: bool = False
    conjunction: Prior | None = None

    def name(self, parameter: str) -> str:
        return f"{parameter}_{self.label}"

    @property
    def priors(self) -> dict[Any, Prior]:
        name, priors = self.name, dict[Any, Prior]({self.name("period"): self.period})
        if self.conjunction is None:
            priors[name("semi_amplitude"), name("longitude")] = Polar(self.amplitude)
        else:
            priors[name("semi_amplitude")] = self.amplitude
            priors[name("conjunction")] = self.conjunction
        return priors | {(name("eccentricity"), name("omega")): Polar(self.eccentricity)}

    def elements(self, given: Mapping[str, np.ndarray], epoch: float) -> np.ndarray:
        """Period, K, e, ω and the mean anomaly at the epoch, (n, 5)."""
        period, amplitude, e, omega = (
            given[self.name(p)] for p in ("period", "semi_amplitude", "eccentricity", "omega")
        )
        if self.conjunction is None:
            anomaly = given[self.name("longitude")] - omega
        else:
            anomaly = anomaly_before_conjunction(period, e, omega, given[self.name("conjunction")] - epoch)
        return np.column_stack([period, amplitude, e, omega, anomaly])
