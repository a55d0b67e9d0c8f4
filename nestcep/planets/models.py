"""A system's models, one for each number of planets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nestcep.model.model import Collapsed, Model
from nestcep.planets.explorer import explore
from nestcep.planets.interacting import Interacting, explore_interacting
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.noise import Noise
from nestcep.planets.orbits import line_up
from nestcep.planets.system import System


def likelihood_of(system: System, noise: Noise, count: int) -> Likelihood:
    return Likelihood(noise, line_up(system.config, noise, count))


def model_of(likelihood: Likelihood) -> Model:
    count, interacting = len(likelihood.planets), isinstance(likelihood, Interacting)
    search: Callable[..., Any] = explore_interacting if interacting else explore
    return Model(
        f"{count} {'interacting ' * interacting}planet{'s' * (count != 1)}",
        likelihood.priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.pointwise,
        predict=likelihood.predict,
        explorer=partial(search, likelihood) if count else None,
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
