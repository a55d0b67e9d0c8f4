"""A system's own search: chains that find its planets, and a guide that is fitted to their states."""

from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from nestcep.densities import INFLATION, WeightedPoints
from nestcep.model import Target, Tuning
from nestcep.numerics.weights import resample
from nestcep.orbits import CHAINS, METHODS, OrbitChains, States, hopeful_points, search_orbits
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.guide import PlanetGuide
from nestcep.planets.search.guide_fitting import fit_guide

# A spare planet is spread over thousands of weak peaks, so a guide's efficiency is low and a refit is dear. It gets
# more draws, the first fair refit will do, and the engine has few live points.
TUNING = Tuning(draws=6, efficiency=0.04, pareto_k=0.56, patience=1, live_points=33)
# A Gaussian process has modes at the harmonics of its period, and culling at once would leave only the first found.
NOISE_ANNEALING = 120
# With fewer effective points than this, a refit runs new chains from them.
ENOUGH_POINTS = 2500
# The share of the chains that seek their planets in white noise first.
WHITE_SHARE = 0.4


def _before_the_gp(
    likelihood: Likelihood, target: Target, size: int, rng: np.random.Generator, check: bool
) -> OrbitChains:
    """Chains that found their planets in white noise. Once a Gaussian process has taken up a signal, no single move
    hands it to a planet."""
    noise = copy(likelihood.noise)
    noise.gp = None
    white = Likelihood(noise, likelihood.orbits)
    z = search_orbits(white, white.target(), size, rng, check=check).z
    z[:, likelihood.names.index("gp_amplitude")] = -3
    chains = OrbitChains(likelihood, target, z, rng)
    chains.settle_noise()
    chains.settle()
    return chains


def _fit(likelihood: Likelihood, found: OrbitChains, states: States, points: WeightedPoints) -> PlanetGuide:
    """A guide to the points. If they are too few, new chains like those `found` start from them, and add to half of
    the earlier `states`, which know less of the modes' weights."""
    if points.weights @ points.weights > 1 / ENOUGH_POINTS:
        starts = points.z[resample(points.weights, len(found.z), points.rng)]
        z = hopeful_points(states := states[::2] + found.restarted(starts, points.rng).sample())
        points = replace(points, z=z, weights=np.full(len(z), 1 / len(z)))
    return fit_guide(likelihood, points, partial(_fit, likelihood, found, states))


def explore(
    likelihood: Likelihood, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, PlanetGuide]:
    size, annealing = CHAINS * effort, NOISE_ANNEALING if likelihood.noise.is_dense else 0
    chains = search_orbits(likelihood, target, size, rng, check=check, noise_annealing=annealing)
    chains.settle()
    if "gp_amplitude" in likelihood.names:
        chains.take_in(_before_the_gp(likelihood, target, int(WHITE_SHARE * size), rng, check))
    guide = _fit(likelihood, chains, [], WeightedPoints(chains.z, np.full(size, 1 / size), rng, INFLATION))
    return f"{size} chains with periodogram jumps, {METHODS[check]}", guide
