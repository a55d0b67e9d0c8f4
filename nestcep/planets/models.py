"""A system's models, one for each number of planets."""

from functools import partial

from nestcep.model import Collapsed, Model
from nestcep.planets.explorer import explore
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.noise import Noise
from nestcep.planets.orbits import line_up
from nestcep.planets.system import System


def likelihood_of(system: System, noise: Noise, count: int) -> Likelihood:
    return Likelihood(noise, line_up(system.config, noise, count))


def model_of(likelihood: Likelihood) -> Model:
    count = len(likelihood.planets)
    return Model(
        f"{count} planet{'s' * (count != 1)}",
        likelihood.priors,
        likelihood,
        vectorized=True,
        pointwise=likelihood.pointwise,
        predict=likelihood.predict,
        explorer=partial(explore, likelihood) if count else None,
        collapsed=Collapsed(tuple(likelihood.noise.linear), likelihood.draw, likelihood.full, approximate=True),
        labels={"n_planets": count},
    )


def build_model(system: System, n_planets: int) -> Model:
    """The model with this many planets, those that transit included. Its evidence counts every labelling."""
    return model_of(likelihood_of(system, Noise(system), n_planets))
