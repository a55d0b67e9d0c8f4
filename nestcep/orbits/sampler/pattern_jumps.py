"""Jumps between the rival solutions that the chains have met (see patterns.py).

Rivals often differ in several orbits and in the noise at once, as with two aliases, or with an eccentric orbit and a
resonant pair. A plain birth or death seldom leads from one to the other. Each jump here can be undone only if the
windows claim the new orbits as it meant them to, and is refused otherwise.
"""

import math

import numpy as np

from nestcep.numerics.compiled import lean
from nestcep.numerics.weights import LOG_2PI
from nestcep.orbits.noise import Rows
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.sampler.jumps import remove
from nestcep.orbits.sampler.mixtures import Mixtures, draw, log_density, pick
from nestcep.orbits.sampler.noise_moves import follow_noise
from nestcep.orbits.sampler.patterns import MAX_WINDOWS, Patterns
from nestcep.orbits.sampler.priors import AMPLITUDE, ECCENTRICITY, LONGITUDE, OMEGA, PERIOD, Tables
from nestcep.orbits.sampler.walker import Walker, copy_orbit, decide, log_prior, place

# The chance that an exchange takes an orbit and gives none, and likewise that it gives one and takes none.
LONE_CHANCE = 0.35


@lean
def _claim(patterns: Patterns, walker: Walker, slots: np.ndarray) -> int:
    """Put the slot that each window claims into `slots`, or −1, and return the pattern as bits."""
    mask = taken = 0
    for window in range(len(patterns.windows)):
        slots[window], strongest = -1, patterns.least
        for slot in range(patterns.first, walker.count[0]):
            inside = patterns.windows[window, 0] <= 1 / walker.elements[slot, 0] <= patterns.windows[window, 1]
            if inside and walker.elements[slot, 1] > strongest and not taken >> slot & 1:
                slots[window], strongest = slot, walker.elements[slot, 1]
        if slots[window] >= 0:
            mask, taken = mask | 1 << window, taken | 1 << slots[window]
    return mask


@lean
def _claims(patterns: Patterns, walker: Walker, meant: np.ndarray, room: np.ndarray) -> bool:
    _claim(patterns, walker, room)
    alike = True
    for window in range(len(patterns.windows)):
        alike &= room[window] == meant[window]
    return alike


@lean
def _log_prior(tables: Tables, walker: Walker, slot: int) -> float:
    """In the patterns' coordinates."""
    return log_prior(tables, walker, slot) - math.log(walker.orbits[slot, ECCENTRICITY]) - ORBIT_SIZE * LOG_2PI / 2


@lean
def _read(numbers: np.ndarray, longitude: float, x: np.ndarray) -> None:
    x[0], x[1] = numbers[PERIOD], numbers[AMPLITUDE]
    x[2] = (numbers[LONGITUDE] - longitude + math.pi) % (2 * math.pi) - math.pi
    x[3], x[4] = numbers[ECCENTRICITY] * math.cos(numbers[OMEGA]), numbers[ECCENTRICITY] * math.sin(numbers[OMEGA])


@lean
def _write(rows: Rows, tables: Tables, walker: Walker, slot: int, longitude: float, x: np.ndarray) -> bool:
    """Give a slot the orbit at x, if the priors allow it."""
    numbers, walker.changed[slot] = walker.orbits[slot], True
    numbers[PERIOD], numbers[AMPLITUDE], numbers[LONGITUDE] = x[0], x[1], x[2] + longitude
    numbers[ECCENTRICITY], numbers[OMEGA] = math.hypot(x[3], x[4]), math.atan2(x[4], x[3])
    if log_prior(tables, walker, slot) == -np.inf:
        return False
    place(rows, tables, walker, slot)
    return True


@lean
def _boost(
    tables: Tables, patterns: Patterns, mixtures: Mixtures, walker: Walker, mask: int, slots: np.ndarray
) -> float:
    """ln of the density with which the orbits of some windows are proposed, over that of the prior."""
    x = walker.gram[0]
    size, log_priors = 0, 0.0
    for window in range(len(patterns.windows)):
        if mask >> window & 1:
            _read(walker.orbits[slots[window]], patterns.longitudes[window], x[size:])
            log_priors += _log_prior(tables, walker, slots[window])
            size += ORBIT_SIZE
    return log_density(mixtures, mask, x[:size], walker.gram[1]) - log_priors


@lean
def _add(
    rows: Rows,
    tables: Tables,
    patterns: Patterns,
    mixtures: Mixtures,
    component: int,
    new: Walker,
    slots: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Add a draw of a component's orbits to a walker, and note their `slots`. Returns their boost, or +inf if there is
    no room or the priors do not allow them."""
    x = new.gram[0]
    size = 0
    draw(mixtures, component, x[: len(mixtures.means[component])], new.gram[1], rng)
    for window in range(len(patterns.windows)):
        if mixtures.masks[component] >> window & 1:
            slots[window] = new.count[0]
            if slots[window] == len(new.orbits):
                return np.inf
            if abs(x[size + 2]) > math.pi or not _write(
                rows, tables, new, slots[window], patterns.longitudes[window], x[size:]
            ):
                return np.inf
            new.count[0] += 1
            size += ORBIT_SIZE
    return _boost(tables, patterns, mixtures, new, mixtures.masks[component], slots)


@lean
def _log_count_odds(patterns: Patterns, log_weights: np.ndarray, now: Walker, new: Walker) -> float:
    """A set of orbits stands for all its labellings."""
    labellings = math.lgamma(new.count[0] - patterns.first + 1) - math.lgamma(now.count[0] - patterns.first + 1)
    return labellings + log_weights[new.count[0]] - log_weights[now.count[0]]


@lean
def jump_to_pattern(
    rows: Rows,
    tables: Tables,
    patterns: Patterns,
    log_weights: np.ndarray,
    now: Walker,
    new: Walker,
    beta: float,
    slots: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Replace all the claimed orbits by a draw for any pattern, and shift the noise by the difference between the two
    patterns' means. Returns how many calls that made."""
    whole, mask, old = patterns.whole, _claim(patterns, now, slots), -1
    for component in range(len(whole.masks)):
        old = component if whole.masks[component] == mask else old
    if old < 0:
        return 0
    log_odds, taken, new.count[0] = _boost(tables, patterns, whole, now, mask, slots), 0, patterns.first
    for window in range(len(patterns.windows)):
        taken |= 1 << slots[window] if slots[window] >= 0 else 0
        slots[window] = -1
    for slot in range(patterns.first, now.count[0]):
        if not taken >> slot & 1:
            copy_orbit(now, slot, new, new.count[0])
            new.changed[new.count[0]] = True
            new.count[0] += 1
    component = pick(whole.levels, rng.random() * whole.levels[-1])
    log_odds -= _add(rows, tables, patterns, whole, component, new, slots, rng)
    log_odds += _log_count_odds(patterns, log_weights, now, new)
    if not (log_odds > -np.inf and _claims(patterns, new, slots, slots[MAX_WINDOWS:])):
        log_odds = -np.inf
    elif whole.masks[component] != mask:
        for index in range(len(new.z)):
            new.z[index] += patterns.noise[component, index] - patterns.noise[old, index]
        log_odds += follow_noise(rows, tables, now, new, True)
    decide(rows, now, new, beta, log_odds, rng)
    return 1


@lean
def _carry_noise(
    patterns: Patterns, source: tuple[int, int], to: tuple[int, int], z: np.ndarray, white: np.ndarray
) -> float:
    """Take z to the like place in another of the noise's Gaussians, and return ln of that map's Jacobian."""
    old, new, jacobian = patterns.noise_roots[source], patterns.noise_roots[to], 1.0
    for j in range(len(z)):
        white[j], z[j] = z[j] - patterns.noise_means[source][j], patterns.noise_means[to][j]
        for k in range(j):
            white[j] -= old[j, k] * white[k]
        white[j] /= old[j, j]
        for k in range(j + 1):
            z[j] += new[j, k] * white[k]
        jacobian *= new[j, j] / old[j, j]
    return math.log(jacobian)


@lean
def _move_process(
    patterns: Patterns,
    source: tuple[int, int],
    to: tuple[int, int],
    z: np.ndarray,
    room: np.ndarray,
    rng: np.random.Generator,
) -> float:
    """Draw z from another of a process's mixtures if there are both, or else carry it. Returns the odds of that."""
    mixtures, old, new, first = patterns.processes, 2 * source[0] + source[1], 2 * to[0] + to[1], -1
    for component in range(len(mixtures.masks) - 1, -1, -1):
        first = component if mixtures.masks[component] == new else first
    log_odds = log_density(mixtures, old, z, room)
    if first < 0 or log_odds == -np.inf:
        return _carry_noise(patterns, source, to, z, room)
    level = (mixtures.levels[first - 1] if first else 0.0) + rng.uniform(1e-9, 1 - 1e-9)
    draw(mixtures, pick(mixtures.levels, level), z, room, rng)
    return log_odds - log_density(mixtures, new, z, room)


@lean
def exchange_orbit(
    rows: Rows,
    tables: Tables,
    patterns: Patterns,
    log_weights: np.ndarray,
    now: Walker,
    new: Walker,
    beta: float,
    slots: np.ndarray,
    room: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Take one window's orbit, or give another window one, or both. The noise and the other claimed orbits shift as
    they did in earlier states. Returns how many calls that made."""
    chances, mask, alone = patterns.chances, _claim(patterns, now, slots), rng.random() < 2 * LONE_CHANCE
    lost = pick(chances, rng.random() * chances[-1])
    gained = -1 if alone else pick(chances, rng.random() * chances[-1])
    if not mask >> lost & 1:
        lost, gained = gained, lost
    if (lost >= 0 and not mask >> lost & 1) or (gained >= 0 and mask >> gained & 1):
        return 0
    source, to = (lost, 1) if lost >= 0 else (gained, 0), (gained, 1) if gained >= 0 else (lost, 0)
    log_odds = 0.0
    if lost >= 0:
        log_odds += _boost(tables, patterns, patterns.single, now, 1 << lost, slots)
        slot, slots[lost] = slots[lost], -1
        remove(now, new, slot)
        for window in range(len(patterns.windows)):
            slots[window] = slot if slots[window] == new.count[0] else slots[window]
    for window in range(len(patterns.windows)):
        before, after, slot = patterns.shifts[source][window], patterns.shifts[to][window], slots[window]
        if slot >= 0 and before[0] != after[0] and log_odds > -np.inf:
            _read(new.orbits[slot], 0.0, room)
            for number in range(ORBIT_SIZE):
                room[number] += after[number] - before[number]
            log_odds -= _log_prior(tables, new, slot)
            log_odds += _log_prior(tables, new, slot) if _write(rows, tables, new, slot, 0.0, room) else -np.inf
    if gained >= 0:
        component = pick(patterns.single.levels, gained + rng.uniform(1e-9, 1 - 1e-9))
        log_odds -= _add(rows, tables, patterns, patterns.single, component, new, slots, rng)
    log_odds += _log_count_odds(patterns, log_weights, now, new)
    if log_odds > -np.inf and _claims(patterns, new, slots, slots[MAX_WINDOWS:]):
        log_odds += _move_process(patterns, source, to, new.z, room, rng)
        log_odds += follow_noise(rows, tables, now, new, True)
    else:
        log_odds = -np.inf
    decide(rows, now, new, beta, log_odds, rng)
    return 1
