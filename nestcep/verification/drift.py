"""Markov chains from the posterior samples, which must not drift to where the guide is thin.

Importance draws cannot show a part of the posterior that the guide leaves out, such as the far end of a ridge. Chains
do not depend on the guide, so they seep into such a part if it adjoins the rest.
"""

from dataclasses import dataclass

import numpy as np

from nestcep.densities import Density, Guide, Mixture, Symmetrised, Symmetry
from nestcep.mcmc import Population
from nestcep.model import Draws, Target, log_weights
from nestcep.numerics.weights import normalise, resample

STAGES, STEPS = 3, 8
CALLS_PER_CHAIN = 1 + STAGES * STEPS
# Under a small budget the chains are made shorter before they are made fewer than this.
FEWEST_CHAINS = 20
# A chain has drifted when its weight is this many times that quantile of the starts' weights.
HEAVIER, HEAVY_STARTS = 3.0, 0.995
MAX_STRAYS = 30


@dataclass(frozen=True)
class Drift:
    """Of so many `chains`, the most that had `strayed` at any one time; and a `guide` to where they went."""

    chains: int
    strayed: int = 0
    guide: Density | None = None


def run_chains(target: Target, guide: Density, draws: Draws, symmetry: Symmetry, rng: np.random.Generator) -> Drift:
    """As many chains as the calls allow, from samples of the guide's `draws`.

    If those samples are right, the chains stay like them, and about as few are far heavier than the rest.
    """

    def log_w(walkers: Population) -> np.ndarray:
        return log_weights(walkers.z, walkers.log_l, guide.log_density(walkers.z))

    size = int(max(target.remaining / CALLS_PER_CHAIN, min(FEWEST_CHAINS, target.remaining / 4)))
    z = symmetry.fold(draws.z[resample(normalise(draws.log_w), size, rng)])
    log_l = target.log_l(z)
    z, log_l = z[log_l > -np.inf], log_l[log_l > -np.inf]
    if not (size := len(z)) or target.remaining < STAGES * size:
        return Drift(0)
    walkers = Population(target, z, rng, log_l)
    at_first = np.sort(log_w(walkers))
    limit = at_first[int(HEAVY_STARTS * (size - 1))] + np.log(HEAVIER)
    strayed, places = 0.0, [z[:0]]
    for stage in range(STAGES):
        walkers.advance(np.ones(size), size, int(min(STEPS, target.remaining / size / (STAGES - stage))))
        heavy = log_w(walkers) > limit
        strayed = max(strayed, size * walkers.weights @ heavy - 2 * np.sum(at_first > limit))
        places.append(walkers.z[heavy])
    if not len(strays := np.vstack(places)[-MAX_STRAYS:]):
        return Drift(size)
    nearest = walkers.mixture.responsibilities(strays)[0].argmax(axis=0)
    about = Guide(Mixture(np.ones(len(strays)), strays, walkers.mixture.covariances[nearest] / 2))
    return Drift(size, round(strayed), Symmetrised(about, symmetry))
