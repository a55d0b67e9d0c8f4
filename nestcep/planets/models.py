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


def model_of(likelihood: Likelihood, explorer: Callable[..., Any]) -> Model:
    count, kind = len(likelihood.orbits), "interacting " if isinstance(likelihood, Interacting) else ""
    return Model(
        f"{count} {kind}planet{'' if count == 1 else 's'}",
        likelihood.priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.pointwise,
        predict=likelihood.predict,
        explorer=explorer,
        tuning=TUNING,
        collapsed=Collapsed(tuple(likelihood.noise.linear), likelihood.draw, likelihood.full, approximate=True),
        labels={"n_planets": count},
    )


def rung(system: System, noise: Noise, count: int) -> list[tuple[Model, Likelihood]]:
    """The models of one count, each with its likelihood: Keplerian, then interacting if the config asks for it."""
    keplerian, config = likelihood_of(system, noise, count), system.config
    models = [(model_of(keplerian, partial(explore, keplerian, likelihood_of(system, noise, count + 1))), keplerian)]
    if config.dynamics == "nbody" and config.stellar_mass and count > 1:
        interacting = Interacting(keplerian, config.stellar_mass)
        models.append((model_of(interacting, partial(explore_interacting, interacting)), interacting))
    return models


def build_model(system: System, n_planets: int) -> Model:
    """The model with this many planets, those that transit included, and with the config's `dynamics`.

    Its evidence counts every labelling.
    """
    return rung(system, Noise(system), n_planets)[-1][0]
