"""The steps that are made once for a star, before any of its models is sampled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nestcep.cepheid.curves.bases import Wavelets
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.model.expansion import Expansion
from nestcep.cepheid.model.priors import star_priors
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.pilot.prepared import StarData, prepare_data
from nestcep.cepheid.search.companion import Companion, Velocities

# The pilot mistakes an orbit for scatter and offsets, so it is rerun this many times with the orbit subtracted.
ORBIT_PASSES = 2


@dataclass(frozen=True)
class Prepared:
    """A `Setup` for each basis that the options ask for, by name, and any search for a companion."""

    fourier: Setup
    setups: dict[str, Setup]
    companion: Companion | None

    @classmethod
    def of(cls, star: Star) -> "Prepared":
        fourier, options = _setup(prepare_data(star)), star.options
        for _ in range(ORBIT_PASSES if options.binary and not fourier.data.is_basic else 0):
            velocities = _velocities(fourier)
            chains = velocities.search(1, np.random.default_rng(0), check=False)
            fourier = _setup(prepare_data(star, velocities.mean_curve(chains)))
        setups = {} if options.basis == "wavelet" else {"fourier": fourier}
        if options.basis != "fourier":
            angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
            pulsation = fourier.expansion.fit("velocity", fourier.expansion.pulsation_order)[0]
            steepest_fall = float(angles[pulsation.curve(angles, 1).argmin()])
            setups["wavelet"] = replace(fourier, expansion=Expansion(fourier.data, Wavelets(steepest_fall)))
        return cls(fourier, setups, Companion.of(_velocities(fourier)) if options.binary else None)

    def setup_of(self, labels: Mapping[str, int | str]) -> Setup:
        """The setup of the basis that a model's labels name."""
        return self.setups[str(labels.get("basis", "fourier"))]


def _setup(data: StarData) -> Setup:
    return Setup(data, star_priors(data), Expansion(data))


def _velocities(setup: Setup) -> Velocities:
    return Velocities(setup, setup.expansion.pulsation_order)
