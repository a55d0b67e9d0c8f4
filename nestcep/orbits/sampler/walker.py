"""The state of one chain, and what every move does to it.

A chain has two walkers that are alike between moves. A move changes the `new` one, and `conclude` then copies what it
changed one way or the other. So a move costs only the orbits that it touches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nestcep.numerics.compiled import lean
from nestcep.numerics.triangular import copy, dot, solve_lower
from nestcep.orbits.kepler import MOST_ECCENTRIC, add_orbit, solve_kepler
from nestcep.orbits.noise import Rows, Whitening, new_whitening, set_covariance, set_trust, weigh, whiten
from nestcep.orbits.orbit import ORBIT_SIZE, anomaly_before_conjunction
from nestcep.orbits.sampler.priors import AMPLITUDE, ECCENTRICITY, LONGITUDE, OMEGA, PERIOD, REACH, Tables, look_up

# The flags of `Walker.changed` that follow those of the orbits.
COVARIANCE, LINEAR = -1, -2
# What ln L loses for each unit by which a linear term is beyond its prior's limits. It is finite, to lead a chain back.
WALL = 1e9


class States(NamedTuple):
    """Many states: `count` (n,) orbits, of which `orbits` (n, most, 5) holds the numbers; the z of the `noise`
    (n, ·); the `normal` numbers (n, k) that give the `linear` terms (n, k); and `log_l` (n,), which is ln(L π / g)."""

    count: np.ndarray  # type: ignore[assignment]
    orbits: np.ndarray
    noise: np.ndarray
    normal: np.ndarray
    linear: np.ndarray
    log_l: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "States":
        return States(*(np.ascontiguousarray(part[rows]) for part in self))

    @classmethod
    def join(cls, parts: "list[States]") -> "States":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Walker(NamedTuple):
    """One state, as in `States`, with each orbit's `elements` (most, 5), cos ν and sin ν in `true` (most, 2, rows),
    and `curves` (most, rows). `changed` (most + 2,) flags what a move has touched. The rest is room to work."""

    count: np.ndarray  # type: ignore[assignment]
    orbits: np.ndarray
    z: np.ndarray
    normal: np.ndarray
    linear: np.ndarray
    log_l: np.ndarray
    elements: np.ndarray
    true: np.ndarray
    curves: np.ndarray
    noise: Whitening
    changed: np.ndarray
    columns: np.ndarray
    absorbed: np.ndarray
    gram: np.ndarray


def new_walker(rows: Rows, tables: Tables) -> Walker:
    (terms, count), most = rows.design.shape, len(tables.of_orbit)
    wide = ORBIT_SIZE * most + 2
    state = (most, ORBIT_SIZE), len(tables.places), terms, terms, 1, (most, ORBIT_SIZE), (most, 2, count), (most, count)
    room = np.zeros((wide, count)), np.zeros((wide, max(terms, 1))), np.zeros((wide, wide))
    parts: list[Any] = [*(np.zeros(size) for size in state), new_whitening(rows), np.zeros(most + 2, bool), *room]
    return Walker(np.zeros(1, int), *parts)


@lean
def set_shape(rows: Rows, walker: Walker, slot: int, period: float, e: float, anomaly: float) -> None:
    """Give an orbit its period, e and mean anomaly at the epoch."""
    elements, walker.changed[slot] = walker.elements[slot], True
    elements[0], elements[2], elements[4] = period, min(e, MOST_ECCENTRIC), anomaly
    solve_kepler(rows.time, period, elements[2], anomaly, 0, walker.true[slot])


@lean
def set_curve(tables: Tables, walker: Walker, slot: int) -> None:
    """Give an orbit that has its shape the K and ω of its numbers."""
    elements, numbers = walker.elements[slot], walker.orbits[slot]
    elements[1] = look_up(tables.cubics[tables.of_orbit[slot, AMPLITUDE]], numbers[AMPLITUDE])[0]
    elements[3] = numbers[OMEGA]
    walker.curves[slot] = 0.0
    add_orbit(walker.true[slot], elements[1], elements[2], elements[3], walker.curves[slot])


@lean
def place(rows: Rows, tables: Tables, walker: Walker, slot: int) -> None:
    """Follow a change of an orbit's numbers."""
    numbers, own = walker.orbits[slot], tables.of_orbit[slot]
    period = look_up(tables.cubics[own[PERIOD]], numbers[PERIOD])[0]
    e = look_up(tables.cubics[own[ECCENTRICITY]], numbers[ECCENTRICITY])[0]
    anomaly = numbers[LONGITUDE] - numbers[OMEGA]
    if own[LONGITUDE] >= 0:
        days = look_up(tables.cubics[own[LONGITUDE]], numbers[LONGITUDE])[0]
        anomaly = anomaly_before_conjunction(period, e, numbers[OMEGA], days)
    set_shape(rows, walker, slot, period, e, anomaly)
    set_curve(tables, walker, slot)


@lean
def log_prior(tables: Tables, walker: Walker, slot: int) -> float:
    """ln of the prior density of an orbit's numbers, up to a constant; −inf beyond the tables."""
    z = walker.orbits[slot, PERIOD]
    amplitude = walker.orbits[slot, AMPLITUDE]
    eccentricity = walker.orbits[slot, ECCENTRICITY]
    timing = walker.orbits[slot, LONGITUDE] if tables.of_orbit[slot, LONGITUDE] >= 0 else 0.0
    if not (abs(z) < REACH and abs(timing) < REACH and 0 < amplitude < REACH and 0 < eccentricity < REACH):
        return -np.inf
    return math.log(amplitude * eccentricity) - (z * z + amplitude**2 + eccentricity**2 + timing**2) / 2


@lean
def set_settings(rows: Rows, tables: Tables, walker: Walker) -> None:
    copy(rows.settings, walker.noise.settings)
    for index in range(len(walker.z)):
        walker.noise.settings[tables.places[index]] = look_up(tables.cubics[index], walker.z[index])[0]


@lean
def set_residuals(rows: Rows, walker: Walker, without: int, residuals: np.ndarray) -> None:
    """The velocities less every orbit but one, which may be none."""
    copy(rows.values, residuals)
    for slot in range(walker.count[0]):
        if slot != without:
            for i in range(len(residuals)):
                residuals[i] -= walker.curves[slot, i]


@lean
def evaluate(rows: Rows, walker: Walker) -> float:
    """Set the walker's linear terms and `log_l`, and return that."""
    left = walker.columns[-1]
    set_residuals(rows, walker, -1, left)
    whiten(rows, walker.noise, left)
    log_l = weigh(walker.noise, walker.normal, walker.linear, left)
    for term in range(len(walker.linear)):
        beyond = max(rows.limits[0, term] - walker.linear[term], walker.linear[term] - rows.limits[1, term])
        log_l -= WALL * (1 + beyond) if beyond > 0 else 0.0
    walker.log_l[0] = log_l
    return log_l


@lean
def project(rows: Rows, walker: Walker, size: int) -> None:
    """Whiten the walker's first `size` columns, and the one after them. Put the lower triangle of their products into
    its `gram`, with the rows weighed by their trust and the linear terms integrated out."""
    noise, terms = walker.noise, len(rows.design)
    for j in range(size + 1):
        column, absorbed = walker.columns[j], walker.absorbed[j, :terms]
        whiten(rows, noise, column)
        for i in range(len(column)):
            column[i] *= noise.trust[i]
        for term in range(terms):
            absorbed[term] = dot(noise.trusted[term], column)
        solve_lower(noise.linear_root, absorbed)
        for k in range(min(j + 1, size)):
            shared = 0.0
            for term in range(terms):
                shared += absorbed[term] * walker.absorbed[k, term]
            walker.gram[j, k] = dot(column, walker.columns[k]) - shared


@lean
def copy_orbit(source: Walker, slot: int, to: Walker, place: int) -> None:
    copy(source.orbits[slot], to.orbits[place])
    copy(source.elements[slot], to.elements[place])
    copy(source.true[slot], to.true[place])
    copy(source.curves[slot], to.curves[place])


@lean
def _copy_changes(changed: np.ndarray, source: Walker, to: Walker) -> None:
    to.count[0], to.log_l[0] = source.count[0], source.log_l[0]
    copy(source.normal, to.normal)
    copy(source.linear, to.linear)
    for slot in range(source.count[0]):
        if changed[slot]:
            copy_orbit(source, slot, to, slot)
    old, new = source.noise, to.noise
    if changed[COVARIANCE]:
        for first, second in (
            (old.root, new.root),
            (old.design, new.design),
            (old.trusted, new.trusted),
            (old.gram, new.gram),
        ):
            copy(first, second)
        for first, second in (old.inverse, new.inverse), (old.trust, new.trust), (old.tails, new.tails):
            copy(first, second)
    if changed[COVARIANCE] or changed[LINEAR]:
        for first, second in (
            (source.z, to.z),
            (old.settings, new.settings),
            (old.precisions, new.precisions),
            (old.logs, new.logs),
        ):
            copy(first, second)
        copy(old.linear_root, new.linear_root)
    changed[:] = False


@lean
def conclude(now: Walker, new: Walker, accepted: bool) -> None:
    if accepted:
        _copy_changes(new.changed, new, now)
    else:
        _copy_changes(new.changed, now, new)


@lean
def decide(rows: Rows, now: Walker, new: Walker, beta: float, log_odds: float, rng: np.random.Generator) -> bool:
    """Accept or reject the `new` walker. `log_odds` is the Metropolis-Hastings ratio but for the likelihood."""
    accepted = log_odds > -np.inf and beta * (evaluate(rows, new) - now.log_l[0]) + log_odds > math.log(
        1 - rng.random()
    )
    conclude(now, new, accepted)
    return accepted


@lean
def load(rows: Rows, tables: Tables, states: States, index: int, trust: np.ndarray, now: Walker, new: Walker) -> None:
    """Put both walkers in one of the `states`. With an empty `trust`, the rows get what they earn there."""
    new.count[0] = states.count[index]
    copy(states.orbits[index], new.orbits)
    copy(states.noise[index], new.z)
    copy(states.normal[index], new.normal)
    for slot in range(new.count[0]):
        place(rows, tables, new, slot)
    set_settings(rows, tables, new)
    if len(trust):
        copy(trust, new.noise.trust)
        set_covariance(rows, new.noise)
    else:
        set_residuals(rows, new, -1, new.columns[0])
        set_trust(rows, new.noise, new.columns[0], new.linear, now.linear, new.columns[-1])
    evaluate(rows, new)
    new.changed[COVARIANCE] = True
    conclude(now, new, True)


@lean
def store(walker: Walker, states: States, index: int) -> None:
    states.count[index], states.log_l[index] = walker.count[0], walker.log_l[0]
    copy(walker.orbits, states.orbits[index])
    copy(walker.z, states.noise[index])
    copy(walker.normal, states.normal[index])
    copy(walker.linear, states.linear[index])
