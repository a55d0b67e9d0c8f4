"""A system's models, one for each number of planets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nestcep.model import Collapsed, Model
from nestcep.planets.data.system import System
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.nbody import Interacting
from nestcep.planets.model.noise import Noise
from nestcep.planets.model.planet_priors import planet_orbits
from nestcep.planets.search.explorer import TUNING, explore
from nestcep.planets.search.interacting import explore_interacting


def likelihood_of(system: System, noise: Noise, count: int) -> Likelihood:
    return Likelihood(noise, planet_orbits(system.config, noise, count))


def model_of(likelihood: Likelihood) -> Model:
    count, interacting = len(likelihood.orbits), isinstance(likelihood, Interacting)
    search: Callable[..., Any] = explore_interacting if interacting else explore
    return Model(
        f"{count} {'interacting ' if interacting else ''}planet{'' if count == 1 else 's'}",
        likelihood.priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.pointwise,
        predict=likelihood.predict,
        explorer=partial(search, likelihood) if count else None,
        tuning=TUNING if count else None,
        collapsed=Collapsed(tuple(likelihood.noise.linear), likelihood.draw, likelihood.full, approximate=True),
        labels={"n_planets": count},
    )


def rung(system: System, noise: Noise, count: int) -> list[Likelihood]:
    """The likelihoods of one count: Keplerian, then interacting if the config asks for it."""
    keplerian, config = likelihood_of(system, noise, count), system.config
    if config.dynamics == "nbody" and config.stellar_mass and count > 1:
        return [keplerian, Interacting(keplerian, config.stellar_mass)]
    return [keplerian]


def build_model(system: System, n_planets: int) -> Model:
    """The model with this many planets, those that transit included, and with the config's `dynamics`.

    Its evidence counts every labelling.
    """
    return model_of(rung(system, Noise(system), n_planets)[-1])
