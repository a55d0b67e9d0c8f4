"""The search of one count: chains that have so many planets, and a guide that is fitted to their states."""

from dataclasses import replace
from functools import partial

import numpy as np

from nestcep.densities import INFLATION, WeightedPoints
from nestcep.errors import OutOfCalls
from nestcep.model import Target, Tuning
from nestcep.orbits import METHODS, OrbitChains, States, search_orbits, with_count
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.guide import PlanetGuide
from nestcep.planets.search.guide_fitting import fit_guide

# A spare planet is spread over thousands of weak peaks, so a guide's efficiency is low and a refit is dear. It gets
# more draws, the first fair refit will do, and the engine has few live points.
TUNING = Tuning(draws=5, efficiency=0.04, pareto_k=0.56, patience=1, live_points=33)
# A guide is fitted to so many states of each chain for each unit of effort, which are this many sweeps apart.
STATES, APART = 250, 3
# In a refit the chains' states count as so many effective draws.
CHAIN_WEIGHT = 1000
# The prior odds of each further planet.
ODDS_PER_PLANET = 1 / 3


def explore(
    likelihood: Likelihood, larger: Likelihood, target: Target, rng: np.random.Generator, effort: int, check: bool
) -> tuple[str, PlanetGuide]:
    """The search is of a `larger` model with one more planet, whose orbits it passes down."""
    counts, known = np.arange(len(larger.orbits) + 1), sum(orbit.conjunction is not None for orbit in larger.orbits)
    log_priors = np.where(counts < known, -np.inf, np.log(ODDS_PER_PLANET) * counts)
    found = search_orbits(larger, log_priors, rng, check=check, effort=effort, max_calls=target.remaining)
    target.charge(int(found.calls.sum()))
    if found.cut_short:
        raise OutOfCalls("the search needs more likelihood calls than max_calls leaves.")
    found.max_calls = target.remaining
    chains = with_count(found, found.states, len(likelihood.orbits), rng, effort)
    chains.settle(STATES, min(effort, 4))
    states = chains.run(APART * STATES * effort, kept=STATES * effort, tuning=False).states
    target.charge(int(chains.calls.sum()))
    return f"chains with periodogram jumps, {METHODS[check]}", guide_to(likelihood, chains, states)


def guide_to(likelihood: Likelihood, chains: OrbitChains, states: States) -> PlanetGuide:
    """For states with the likelihood's number of planets."""
    z = chains.z(chains.in_order(states), len(likelihood.orbits))
    return _fit(likelihood, z, WeightedPoints(z, np.full(len(z), 1 / len(z)), chains.rng, INFLATION))


def _fit(likelihood: Likelihood, visited: np.ndarray, points: WeightedPoints) -> PlanetGuide:
    return fit_guide(likelihood, points, partial(_refit, likelihood, visited))


def _refit(likelihood: Likelihood, visited: np.ndarray, points: WeightedPoints) -> PlanetGuide:
    """The chains' states, which know less of the modes' weights than the draws do, make up for too few draws."""
    weights = np.append(
        points.weights / (points.weights @ points.weights), np.full(len(visited), CHAIN_WEIGHT / len(visited))
    )
    return _fit(likelihood, visited, replace(points, z=np.vstack([points.z, visited]), weights=weights / weights.sum()))
