"""The search for orbits in radial velocities, in two ways that share no starting point."""

import numpy as np

from nestcep.mcmc import anneal
from nestcep.model import Target
from nestcep.orbits.chains import OrbitChains
from nestcep.orbits.model import OrbitModel

CHAINS = 160
# Annealing starts from this β, and takes so many sweeps, and one more for each orbit.
FIRST_BETA, ANNEALING_SWEEPS = 0.05, 8
FIRST_NOISE_BETA = 0.03
METHODS = "adding orbits in turn", "annealed"


def search_orbits(
    model: OrbitModel, target: Target, size: int, rng: np.random.Generator, *, check: bool, noise_annealing: int = 0
) -> OrbitChains:
    """`size` chains that have found the orbits: one by one, or for a `check` all at once.

    They start with orbits too weak to matter. Noise with several modes is first annealed for so many steps.
    """
    z = rng.standard_normal((size, model.ndim))
    for index, orbit in enumerate(model.orbits):
        amplitude = z[:, model.columns(index)][:, 1:3]
        amplitude[:] = 0.02 * amplitude if orbit.conjunction is None else (-2, 0)
    chains = OrbitChains(model, target, z, rng)
    for _ in anneal(chains, FIRST_NOISE_BETA, noise_annealing):
        chains.step(chains.noise_walk)
    chains.settle_noise()
    (_all_at_once if check else _one_by_one)(chains)
    return chains


def _one_by_one(chains: OrbitChains) -> None:
    for index in range(len(chains.model.orbits)):
        for _ in range(3):
            chains.move_orbit(index, 5)
            chains.step(chains.noise_walk, 2)
        chains.polish(index + 1)


def _all_at_once(chains: OrbitChains) -> None:
    """From a flattened likelihood, so that no early choice binds the later ones."""
    for _ in anneal(chains, FIRST_BETA, ANNEALING_SWEEPS + len(chains.model.orbits)):
        chains.sweep()
        chains.cull()
    for _ in range(2):
        chains.polish(len(chains.model.orbits))
        chains.sweep()
