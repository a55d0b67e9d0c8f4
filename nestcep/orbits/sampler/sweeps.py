"""A sweep of every move, and the compiled loops that Python calls."""

import math
from typing import NamedTuple

import numpy as np

from nestcep.numerics.compiled import compiled, lean
from nestcep.numerics.triangular import copy
from nestcep.orbits.noise import DENSE, Rows
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.sampler.jumps import (
    BIRTH_CUBE,
    Frequencies,
    boost,
    draw_orbit,
    exchangeable,
    jump_to_relative,
    remove,
    swap,
)
from nestcep.orbits.sampler.newton import fisher, newton_move
from nestcep.orbits.sampler.noise_moves import (
    NoiseFit,
    follow_squares,
    log_squares,
    move_linear_terms,
    move_noise,
    redraw_term_scale,
)
from nestcep.orbits.sampler.pattern_jumps import exchange_orbit, jump_to_pattern
from nestcep.orbits.sampler.patterns import MAX_WINDOWS, Patterns
from nestcep.orbits.sampler.priors import LONGITUDE, PERIOD, Tables
from nestcep.orbits.sampler.walker import States, Walker, conclude, decide, evaluate, load, log_prior, store

# A sweep tries so many births or deaths and so many exchanges of a window's orbit, and makes up to so many likelihood
# calls.
BIRTHS_OR_DEATHS, EXCHANGES, SWEEP_CALLS = 3, 2, 13
# The chances that a birth or death redraws the trend's scale, that a period jumps to a relative and not to a peak of
# the periodogram, that several orbits move together, and that the linear terms move.
TREND_CHANCE, RELATIVE_CHANCE, JOINT_CHANCE, LINEAR_CHANCE = 0.15, 0.65, 0.6, 0.5
# Where the noise costs a whole factorisation, a sweep has this chance of each kind of move that changes it.
DENSE_CHANCE = 0.6


class Setup(NamedTuple):
    """All that is fixed while chains run. `log_weights` (most + 1,) is ln of each count's weight; a chain never enters
    one that is −inf. `trust` is as in `load`."""

    rows: Rows
    tables: Tables
    frequencies: Frequencies
    noise: NoiseFit
    patterns: Patterns
    log_weights: np.ndarray
    trust: np.ndarray


class Tally(NamedTuple):
    """For each chain: the sweeps that ended at each count (chains, most + 1), and the likelihood `calls` at each.
    While the rows' trust is free: a rough ln of the posterior mass about its last state, and its `trust` (chains,
    rows).
    """

    visits: np.ndarray
    calls: np.ndarray
    log_mass: np.ndarray
    trust: np.ndarray


@lean
def _fill(cube: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    for index in range(len(cube)):
        cube[index] = rng.random()
    return cube


@lean
def _step(setup: Setup, now: Walker, new: Walker, born: bool, beta: float, cube: np.ndarray) -> float:
    """Give the `new` walker one more orbit or one fewer, by some uniform numbers. Returns the odds of that, but for the
    likelihood and the counts' weights. Both ways, the orbit is fitted in the noise of the state without it."""
    rows, tables, count = setup.rows, setup.tables, now.count[0]
    if born:
        new.count[0] += 1
        slot, log_odds = -1, -draw_orbit(rows, tables, setup.frequencies, new, count, beta, cube)
    else:
        slot, log_odds = count - 1 - int(cube[0] * exchangeable(tables, count)), 0.0
    if log_odds > -np.inf:
        change = log_squares(rows, setup.noise, new, slot) - log_squares(rows, setup.noise, now, -1)
        log_odds += follow_squares(rows, tables, setup.noise, now, new, change)
    if not born:
        log_odds += boost(rows, tables, setup.frequencies, new, slot, beta)
        remove(now, new, slot)
    return log_odds


@lean
def _sweep(
    setup: Setup,
    now: Walker,
    new: Walker,
    beta: float,
    climbing: bool,
    room: np.ndarray,
    slots: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Returns how many calls it made."""
    rows, tables, weights, cube, calls = setup.rows, setup.tables, setup.log_weights, room[:BIRTH_CUBE], 0
    for _ in range(BIRTHS_OR_DEATHS):
        born, trend, count = rng.random() < 0.5, rng.random() < TREND_CHANCE, now.count[0]
        if 0 <= (other := count + 1 if born else count - 1) < len(weights) and weights[other] > -np.inf:
            if trend and born:
                redraw_term_scale(rows, tables, now, new, rng)
            log_odds = _step(setup, now, new, born, beta, _fill(cube, rng)) + weights[other] - weights[count]
            if trend and not born:
                redraw_term_scale(rows, tables, now, new, rng)
            decide(rows, now, new, beta, log_odds, rng)
            calls += 1
    dense = rows.covariance == DENSE
    if len(setup.patterns.windows) and now.count[0] >= setup.patterns.first:
        if not dense or rng.random() < DENSE_CHANCE**2:
            calls += jump_to_pattern(rows, tables, setup.patterns, weights, now, new, beta, slots, rng)
        for _ in range(EXCHANGES):
            calls += exchange_orbit(rows, tables, setup.patterns, weights, now, new, beta, slots, room, rng)
    count = now.count[0]
    for slot in range(count):  # a random order, whose first orbits are those that move
        other = int(rng.random() * (slot + 1))
        slots[slot] = slots[other]
        slots[other] = slot
    slot, other = slots[0], slots[1]
    if count and tables.of_orbit[slot, LONGITUDE] < 0:
        if rng.random() < RELATIVE_CHANCE:
            jump_to_relative(rows, tables, setup.frequencies, now, new, slot, beta, _fill(cube, rng), rng)
        else:
            log_odds = boost(rows, tables, setup.frequencies, now, slot, beta)
            log_odds -= draw_orbit(rows, tables, setup.frequencies, new, slot, beta, _fill(cube, rng))
            decide(rows, now, new, beta, log_odds, rng)
        calls += 1
        if (
            count > 1
            and tables.of_orbit[other, LONGITUDE] < 0
            and tables.of_orbit[other, PERIOD] != tables.of_orbit[slot, PERIOD]
        ):
            swap(rows, tables, now, new, slot, other, rng)
            calls += 1
    for index in range(min(count, 2)):
        together = 2 + int(rng.random() ** 2 * (count - 1)) if index and rng.random() < JOINT_CHANCE else 1
        newton_move(
            rows, tables, now, new, slots[count - together : count] if index else slots[:1], beta, climbing, rng
        )
        calls += 1
    for _ in range(2 if not dense else int(rng.random() < DENSE_CHANCE)):
        move_noise(rows, tables, setup.noise, now, new, beta, room, rng)
        calls += 1
    if rng.random() < LINEAR_CHANCE:
        move_linear_terms(rows, now, new, beta, rng)
        calls += 1
    return calls


@lean
def _log_mass(rows: Rows, tables: Tables, walker: Walker, slots: np.ndarray) -> float:
    """Laplace's approximation over the orbits, with all their labellings, from a point that is typical of the peak."""
    count, log_mass = walker.count[0], walker.log_l[0]
    for slot in range(count):
        slots[slot] = slot
        log_mass += log_prior(tables, walker, slot) + ORBIT_SIZE / 2 + math.log(exchangeable(tables, slot + 1))
    for z in walker.z:
        log_mass -= z * z / 2
    return log_mass - (fisher(rows, tables, walker, slots[:count], 1.0) if count else 0.0)


@compiled
def advance(
    setup: Setup,
    now: Walker,
    new: Walker,
    states: States,
    betas: np.ndarray,
    sweeps: int,
    climbing: bool,
    tally: Tally,
    rng: np.random.Generator,
) -> None:
    """Move each of the `states` by so many `sweeps`, at its own β. `climbing` is as in `newton_move`."""
    room, slots = np.empty(BIRTH_CUBE + len(now.z)), np.zeros(2 * MAX_WINDOWS, np.int64)
    for chain in range(len(betas)):
        load(setup.rows, setup.tables, states, chain, setup.trust, now, new)
        for _ in range(sweeps):
            calls = _sweep(setup, now, new, betas[chain], climbing, room, slots, rng)
            tally.visits[chain, now.count[0]] += 1
            tally.calls[chain, now.count[0]] += calls
        store(now, states, chain)
        if not len(setup.trust):
            tally.log_mass[chain] = _log_mass(setup.rows, setup.tables, now, slots) + setup.log_weights[now.count[0]]
            copy(now.noise.trust, tally.trust[chain])


@compiled
def step_ratios(
    setup: Setup, now: Walker, new: Walker, states: States, chosen: np.ndarray, cubes: np.ndarray, born: bool
) -> np.ndarray:
    """ln w (n,), the odds of a state with an orbit against one without it, at the `chosen` (n,) of the `states`.

    The orbit is `born` from one of the `cubes` (n, BIRTH_CUBE), or else is one of the state's own, picked by it.
    """
    log_w = np.empty(len(chosen))
    for index in range(len(chosen)):
        if not index or chosen[index] != chosen[index - 1]:
            load(setup.rows, setup.tables, states, chosen[index], setup.trust, now, new)
        log_odds = _step(setup, now, new, born, 1.0, cubes[index])
        log_odds += evaluate(setup.rows, new) - now.log_l[0] if log_odds > -np.inf else 0.0
        log_w[index] = log_odds if born else -log_odds
        conclude(now, new, False)
    return log_w
