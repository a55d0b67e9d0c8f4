"""The search for orbits in radial velocities, in two ways that share no starting point."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from nestcep.errors import OutOfCalls
from nestcep.orbits.chains import OrbitChains
from nestcep.orbits.eccentric import eccentric_orbits
from nestcep.orbits.model import OrbitModel
from nestcep.orbits.noise import PROCESS, WHITE
from nestcep.orbits.sampler.walker import States

CHAINS = 12
METHODS = "adding orbits in turn", "annealed"
# Each stage of a search takes so many sweeps for each unit of effort.
SWEEPS = 36
# Annealing starts where the rows weigh as much as this many would, and takes so many stages.
FIRST_ROWS, STAGES = 6, 10
# A stage has found something if it raises ln of the best chain's rough mass by this much.
GAIN = 4.0
# So many chains are given one of the best eccentric orbits in a stage.
PLANTED = 3
# The z of a process's amplitude at which it takes up no signal.
SILENT = -3.0


def search_orbits(
    model: OrbitModel,
    log_priors: np.ndarray,
    rng: np.random.Generator,
    *,
    check: bool,
    effort: int = 1,
    max_calls: float = np.inf,
    show: Callable[[OrbitChains], None] = lambda _: None,
) -> OrbitChains:
    """Chains that have found the orbits: one by one, or for a `check` all at once.

    `log_priors` (orbits + 1,) is ln of each count's prior. `show` is called whenever the chains have found more.
    If `max_calls` ends the search early, the chains are marked `cut_short`.
    """
    chains = OrbitChains(model, log_priors, CHAINS, rng, max_calls)
    try:
        (_all_at_once if check else _one_by_one)(chains, effort, show)
        chains.allow(log_priors)
        # An eccentric orbit may have been taken for several, which no single move replaces by one.
        for _ in model.orbits:
            if not _try_eccentric(chains, effort, anew=True):
                break
            show(chains)
    except OutOfCalls:
        chains.temper(1)
        chains.allow(log_priors)
        chains.cut_short = True
    return chains


def with_count(found: OrbitChains, states: States, count: int, rng: np.random.Generator, effort: int) -> OrbitChains:
    """Chains with a fixed number of orbits, from some `states` of the chains that a search `found`. Those with the
    nearest count pass their orbits up or down the ladder, and are then searched on. `effort` may be 0, for a model that
    is far below the best."""
    gaps = np.abs(states.count - count - 0.25)
    starts = found.in_order(states.take(rng.choice(np.flatnonzero(gaps == gaps.min()), CHAINS)))
    first = found.model.first_exchangeable
    chains, exact = found.restarted(starts, rng), starts.count[0] == count
    chains.allow(np.where(np.arange(len(found.log_weights)) == count, 0.0, -np.inf))
    # The strongest orbits are not always the best to keep.
    for chain in range(0, CHAINS if starts.count[0] > count else 0, 2):
        chains.states.orbits[chain, first:count] = rng.permutation(starts.orbits[chain, first : starts.count[0]])[
            : max(count - first, 0)
        ]
    with suppress(OutOfCalls):
        if not exact:
            _climb(chains, max(effort, 1))
        for _ in range(0 if exact and effort == 1 else min(effort, count)):
            _try_eccentric(chains, effort, anew=True)
    return chains


def _climb(chains: OrbitChains, effort: int) -> None:
    chains.run(SWEEPS * effort, climbing=True)
    chains.settle(SWEEPS // 2)


def _try_eccentric(chains: OrbitChains, effort: int, *, anew: bool) -> bool:
    """Give the worst chains the best one's orbits and an eccentric one, and climb. `anew`, they keep only some of the
    strongest. Returns whether that found something."""
    model, before, ranked = chains.model, chains.log_mass.max(), np.argsort(chains.log_mass)
    best, top = chains.in_order(chains.states.take(ranked[-1:])), np.flatnonzero(chains.log_weights > -np.inf)[-1]
    fixed = min(model.first_exchangeable, best.count[0])
    counts = {fixed, chains.rng.integers(fixed, best.count[0] + 1)} if anew else {best.count[0]}
    precision, worst = chains.precision(), iter(ranked)
    for best.count[0] in sorted(count for count in counts if count < top):
        left = precision.weigh(model.residuals(chains.elements(best)))[0] / precision.diagonal
        weights, orbit = precision.diagonal / chains.trust**2, model.orbits[best.count[0]]
        for elements in eccentric_orbits(model.time, left, weights, orbit, effort, chains.rng)[:PLANTED]:
            chain = next(worst)
            for part, own in zip(chains.states, best, strict=True):
                part[chain] = own[0]
            chains.plant(chain, elements)
    _climb(chains, effort)
    return chains.log_mass.max() > before + GAIN


def _one_by_one(chains: OrbitChains, effort: int, show: Callable[[OrbitChains], None]) -> None:
    """A Gaussian process starts silent, since once it has taken up a signal no single move hands that to an orbit."""
    model, log_priors = chains.model, chains.log_weights
    counts, allowed = np.arange(len(log_priors)), np.flatnonzero(log_priors > -np.inf)
    if model.rows.covariance != WHITE:
        chains.states.noise[:, model.places == PROCESS] = SILENT
    chains.allow(np.where(counts == allowed[0], log_priors, -np.inf))
    _climb(chains, effort)
    for count in allowed[1:]:
        chains.allow(np.where(counts <= count, log_priors, -np.inf))
        if _try_eccentric(chains, effort, anew=False):
            show(chains)
        elif model.orbits[count - 1].exchangeable:
            break


def _all_at_once(chains: OrbitChains, effort: int, show: Callable[[OrbitChains], None]) -> None:
    """From a flattened likelihood, so that no early choice binds the later ones."""
    first = min(FIRST_ROWS / len(chains.model.time), 0.2)
    for stage, beta in enumerate(np.geomspace(first, 1, STAGES)):
        chains.betas[:] = beta
        chains.run(SWEEPS * effort, climbing=True)
        if stage % 2:
            chains.retune()
    for _ in chains.model.orbits:
        before = chains.log_mass.max()
        _climb(chains, effort)
        if chains.log_mass.max() < before + GAIN:
            break
        show(chains)
