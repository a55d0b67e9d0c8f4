"""The searches that find every arrangement of planets which the data allow."""

from collections.abc import Callable
from copy import copy
from functools import partial

import numpy as np

from nestcep.densities.guide import SPREAD
from nestcep.model.target import Target
from nestcep.numerics.weights import resample
from nestcep.planets.chains import Chains
from nestcep.planets.guide import PlanetGuide
from nestcep.planets.guide_fitting import fit_guide
from nestcep.planets.likelihood import Likelihood

CHAINS = 160
ANNEALING_SWEEPS, NOISE_ANNEALING = 8, 120
# With fewer effective draws than this, a refit samples afresh from them.
ENOUGH_DRAWS = 2500


def _one_by_one(chains: Chains) -> None:
    for index in range(len(chains.planets)):
        for _ in range(3):
            chains.jump(index)
            chains.walk(index, 5)
            chains.walk_noise()
            chains.walk_noise()
        chains.polish(index + 1)
        chains.retune()


def _all_at_once(chains: Chains) -> None:
    """From a likelihood flattened twentyfold, so that no early choice binds the later ones."""
    for beta in np.geomspace(0.05, 1, ANNEALING_SWEEPS + len(chains.planets)):
        chains.beta = beta
        chains.sweep()
        chains.cull()
    for _ in range(2):
        chains.polish(len(chains.planets))
        chains.retune()
        chains.sweep()


def _without_planets(likelihood: Likelihood, target: Target, size: int, rng: np.random.Generator) -> Chains:
    """Chains whose planets are too faint to matter, and whose noise has settled on the data."""
    z = rng.standard_normal((size, target.ndim))
    for index, planet in enumerate(likelihood.planets):
        first = likelihood.columns(index).start
        z[:, first + 1 : first + 3] = (-2, 0) if planet.transit else 0.02 * z[:, first + 1 : first + 3]
    chains = Chains(likelihood, target, z, rng)
    # A Gaussian process has modes at the harmonics of its period, and culling at once would leave only the first found.
    for beta in np.geomspace(0.03, 1, NOISE_ANNEALING * likelihood.noise.is_dense):
        chains.beta = beta
        chains.walk_noise()
    chains.settle_noise()
    return chains


def _before_the_gp(
    likelihood: Likelihood, target: Target, size: int, rng: np.random.Generator, search: Callable[[Chains], None]
) -> Chains:
    """Chains that found their planets in white noise. Once a Gaussian process has taken up a signal, no single move
    hands it to a planet."""
    noise = copy(likelihood.noise)
    noise.gp = None
    white = Likelihood(noise, likelihood.planets)
    search(first := _without_planets(white, white.target(), size, rng))
    first.z[:, likelihood.names.index("gp_amplitude")] = -3
    chains = Chains(likelihood, target, first.z, rng)
    chains.settle_noise()
    chains.settle()
    return chains


def _fit(chains: Chains, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float) -> PlanetGuide:
    """A guide for weighted points. If they are too few to fit, the chains start from them and make more."""
    if weights @ weights > 1 / ENOUGH_DRAWS:
        starts = z[resample(weights, len(chains.z), rng)]
        chains.z, chains.log_l = starts, chains.target.log_l(starts)
        chains.kept = chains.kept[::2]  # the earlier states know less of the modes' weights
        z = chains.sample()
        weights = np.full(len(z), 1 / len(z))
    return fit_guide(chains.likelihood, z, weights, rng, spread, partial(_fit, chains))


def explore(
    likelihood: Likelihood, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, PlanetGuide]:
    """The guide adds planets one by one, and the check anneals them all at once."""
    search = _all_at_once if check else _one_by_one
    search(chains := _without_planets(likelihood, target, CHAINS * effort, rng))
    chains.settle()
    if "gp_amplitude" in likelihood.names:
        chains.take_in(_before_the_gp(likelihood, target, CHAINS * effort * 2 // 5, rng, search))
    method = f"{len(chains.z)} chains with periodogram jumps, {'annealed' if check else 'adding planets in turn'}"
    return method, _fit(chains, chains.z, np.full(len(chains.z), 1 / len(chains.z)), rng, SPREAD)
