"""The search of one count: chains that have so many planets, and a guide that is fitted to their states."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nestcep.densities import INFLATION, WeightedPoints
from nestcep.model import Target, Tuning
from nestcep.orbits import METHODS, OrbitChains, States, search_orbits, with_count
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.guide import PlanetGuide
from nestcep.planets.search.guide_fitting import fit_guide

# A spare planet is spread over thousands of weak peaks, so a guide's efficiency is low and a refit is dear. It gets
# more draws, the first fair refit will do, and the engine has few live points.
TUNING = Tuning(draws=3, efficiency=0.04, pareto_k=0.56, patience=1, live_points=33)
# A guide is fitted to so many states of each chain for each unit of effort, which are this many sweeps apart. For a
# model that is far below the best, there is this share of them.
STATES, APART, COARSE_SHARE = 250, 3, 0.12
# In a refit the chains' states count as so many effective draws.
CHAIN_WEIGHT = 1000
# The prior odds of each further planet.
ODDS_PER_PLANET = 1 / 3
Found = tuple[OrbitChains, States]


@dataclass(frozen=True)
class Explorer:
    """The explorer of a `likelihood`. It starts from what each side has `found` on a ladder of counts, or else searches
    a `larger` model with one more planet, whose orbits it passes down. A `coarse` one makes shorter chains."""

    likelihood: Likelihood
    larger: Likelihood
    found: tuple[Found, ...] = ()
    coarse: bool = False

    def _search(self, target: Target, rng: np.random.Generator, effort: int, check: bool) -> Found:
        counts = np.arange(len(self.larger.orbits) + 1)
        known = sum(orbit.conjunction is not None for orbit in self.larger.orbits)
        log_priors = np.where(counts < known, -np.inf, np.log(ODDS_PER_PLANET) * counts)
        chains = search_orbits(self.larger, log_priors, rng, check=check, effort=effort, max_calls=target.remaining)
        target.charge(int(chains.calls.sum()))
        return chains, chains.states

    def __call__(self, target: Target, rng: np.random.Generator, effort: int, check: bool) -> tuple[str, PlanetGuide]:
        count, coarse = len(self.likelihood.orbits), self.coarse and effort == 1
        found, states = self.found[check] if self.found else self._search(target, rng, effort, check)
        size = int(STATES * effort * (COARSE_SHARE if coarse else 1))
        own = states.take(states.count == count)
        if len(own.count) < size * len(found) / 3 or effort > 1:
            found.max_calls = target.remaining
            chains = with_count(found, states, count, rng, 0 if coarse else effort)
            if not coarse:
                chains.temper(min(effort, 4))
                chains.retune(chains.run(STATES, kept=STATES // APART).states, patterns=True)
                chains.cull()
                chains.temper(1)
            own = chains.run(APART * size, kept=size, tuning=False).states
            target.charge(int(chains.calls.sum()))
        z = found.z(found.in_order(own), count)
        guide = _fit(self.likelihood, z, WeightedPoints(z, np.full(len(z), 1 / len(z)), rng, INFLATION))
        return f"chains with periodogram jumps, {METHODS[check]}", guide


def _fit(likelihood: Likelihood, visited: np.ndarray, points: WeightedPoints) -> PlanetGuide:
    return fit_guide(likelihood, points, partial(_refit, likelihood, visited))


def _refit(likelihood: Likelihood, visited: np.ndarray, points: WeightedPoints) -> PlanetGuide:
    """The chains' states, which know less of the modes' weights than the draws do, make up for too few draws."""
    weights = np.append(
        points.weights / (points.weights @ points.weights), np.full(len(visited), CHAIN_WEIGHT / len(visited))
    )
    return _fit(likelihood, visited, replace(points, z=np.vstack([points.z, visited]), weights=weights / weights.sum()))
