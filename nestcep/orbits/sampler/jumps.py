"""Moves that add an orbit, remove one, or take one to another period (Green 1995; Brewer & Donovan 2015).

A new orbit takes its frequency from a periodogram, and its e and mean anomaly nearly from their priors. The curve is
then linear in a = K exp(iω), which is drawn about its fit to what the other orbits leave. A *boost* is ln of a
proposal's density over the prior's.
"""

import math
from typing import NamedTuple

import numpy as np

from nestcep.numerics.compiled import lean
from nestcep.orbits.noise import Rows
from nestcep.orbits.sampler.mixtures import pick
from nestcep.orbits.sampler.priors import (
    AMPLITUDE,
    ECCENTRICITY,
    LONGITUDE,
    OMEGA,
    PERIOD,
    REACH,
    Tables,
    invert,
    look_up,
)
from nestcep.orbits.sampler.walker import Walker, copy_orbit, decide, project, set_curve, set_residuals, set_shape

# So many uniform numbers make a new orbit.
BIRTH_CUBE = 6
# This share of the new orbits has a ρ of the eccentricity that is so many times the prior's.
ECCENTRIC_SHARE, ECCENTRIC_WIDTH = 0.25, 2.0
# The fit of a is widened by this factor. The prior falls as 1 / K², which draws a faint planet's K down, so some draws
# go to the *floor*: the prior's peak at K = 0, out to where the data can tell. Their share is the first number where an
# orbit lowers χ² by nothing, and is halved by a fall of the second.
WIDEN, FLOOR_SHARE, FLOOR_GAIN = 1.15, 0.6, 4.0
# A period is multiplied or divided by one of these. An eccentric orbit has power in many harmonics.
MULTIPLES = (2, 2, 2, 3, 3, 4, 5, 6)
# The chance that a jump to a related period goes to an alias, and not to a multiple.
ALIAS_CHANCE = 0.85


class Frequencies(NamedTuple):
    """For each orbit, a histogram of its frequency: the rows from `spans[:, 0]` up to `spans[:, 1]` of `cumulative`
    rise from 0 to 1 over cells that fall from `tops` in even `steps`. `aliases` (k, 3) holds the peaks of the
    spectral window: the running total of their chances, their frequencies, and their phases."""

    cumulative: np.ndarray
    spans: np.ndarray
    tops: np.ndarray
    steps: np.ndarray
    aliases: np.ndarray


@lean
def _log_period_prior(tables: Tables, walker: Walker, slot: int) -> float:
    """ln of the prior density of ln P."""
    z = walker.orbits[slot, PERIOD]
    period, slope = look_up(tables.cubics[tables.of_orbit[slot, PERIOD]], z)
    return math.log(period / (slope * math.sqrt(2 * math.pi))) - z * z / 2


@lean
def _set_period(rows: Rows, tables: Tables, walker: Walker, slot: int, period: float, anomaly: float) -> bool:
    """Give an orbit this period and mean anomaly, and the e of its numbers, if its prior allows that."""
    numbers, own, walker.changed[slot] = walker.orbits[slot], tables.of_orbit[slot], True
    numbers[PERIOD] = invert(tables.cubics[own[PERIOD]], period)
    if not (numbers[PERIOD] < REACH and 0 < numbers[ECCENTRICITY] < REACH):
        return False
    set_shape(rows, walker, slot, period, look_up(tables.cubics[own[ECCENTRICITY]], numbers[ECCENTRICITY])[0], anomaly)
    return True


@lean
def _shape_boost(tables: Tables, frequencies: Frequencies, walker: Walker, slot: int) -> float:
    first, last = frequencies.spans[slot, 0], frequencies.spans[slot, 1] - 2
    frequency, step = 1 / walker.elements[slot, 0], frequencies.steps[slot]
    cell = min(first + max(int((frequencies.tops[slot] - frequency) / step), 0), last)
    density = (frequencies.cumulative[cell + 1] - frequencies.cumulative[cell]) * frequency / step
    wider = math.exp(walker.orbits[slot, ECCENTRICITY] ** 2 * (1 - ECCENTRIC_WIDTH**-2) / 2) / ECCENTRIC_WIDTH**2
    return math.log(density * (1 - ECCENTRIC_SHARE + ECCENTRIC_SHARE * wider)) - _log_period_prior(tables, walker, slot)


@lean
def _amplitude_boost(rows: Rows, tables: Tables, walker: Walker, slot: int, beta: float, cube: np.ndarray) -> float:
    """The boost of an orbit's a, given its shape. If `cube` holds three uniform numbers, they first draw that a; then
    the boost is +inf if the prior does not allow it."""
    numbers, table = walker.orbits[slot], tables.cubics[tables.of_orbit[slot, AMPLITUDE]]
    e, gram = walker.elements[slot, 2], walker.gram
    for i in range(len(rows.time)):
        walker.columns[0, i], walker.columns[1, i] = walker.true[slot, 0, i] + e, -walker.true[slot, 1, i]
    set_residuals(rows, walker, slot, walker.columns[2])
    project(rows, walker, 2)
    # [[a, 0], [b, c]] is the Cholesky factor of the fit's precision, and (first, second) the fit in its errors.
    ridge = look_up(table, 1.5)[0] ** -2 * 1e-2
    a = math.sqrt(beta * max(gram[0, 0], 0.0) + ridge)
    b = beta * gram[1, 0] / a
    c = math.sqrt(max(beta * gram[1, 1] - b * b, 0.0) + ridge)
    first = beta * gram[2, 0] / a
    second = (beta * gram[2, 1] - b * first) / c
    gain = first**2 + second**2
    first, second = first * gain / (gain + 1.5), second * gain / (gain + 1.5)
    share = FLOOR_SHARE / (1 + (gain / FLOOR_GAIN) ** 2)
    floor = min(max(0.7 * abs(invert(table, 1 / math.sqrt(a * c))), 0.01), 1.0)
    if len(cube):
        radius, angle = math.sqrt(-2 * math.log(1 - cube[0])), 2 * math.pi * cube[1]
        if cube[2] < share:
            numbers[AMPLITUDE], numbers[OMEGA] = floor * radius, angle
        else:
            y = (second + WIDEN * radius * math.sin(angle)) / c
            x = (first + WIDEN * radius * math.cos(angle) - b * y) / a
            numbers[AMPLITUDE], numbers[OMEGA] = invert(table, math.sqrt(x * x + y * y)), math.atan2(y, x)
        if not 0 < numbers[AMPLITUDE] < REACH:
            return np.inf
        numbers[LONGITUDE] = walker.elements[slot, 4] + numbers[OMEGA]
        set_curve(tables, walker, slot)
    rho = numbers[AMPLITUDE]
    size, slope = look_up(table, rho)
    x, y = size * math.cos(numbers[OMEGA]), size * math.sin(numbers[OMEGA])
    misses = ((a * x + b * y - first) ** 2 + (c * y - second) ** 2) / WIDEN**2
    log_fit = math.log((1 - share) * a * c * abs(size) * slope / (rho * WIDEN**2)) - misses / 2
    return np.logaddexp(log_fit, math.log(share / floor**2) - rho**2 / (2 * floor**2)) + rho**2 / 2


@lean
def draw_orbit(
    rows: Rows, tables: Tables, frequencies: Frequencies, walker: Walker, slot: int, beta: float, cube: np.ndarray
) -> float:
    """Put a new orbit in a slot, from `BIRTH_CUBE` uniform numbers. Returns its boost, or +inf if it is impossible."""
    levels = frequencies.cumulative[frequencies.spans[slot, 0] : frequencies.spans[slot, 1]]
    cell, above = 0, len(levels) - 1
    while above - cell > 1:
        middle = (cell + above) // 2
        cell, above = (middle, above) if levels[middle] <= cube[0] else (cell, middle)
    cells = cell + (cube[0] - levels[cell]) / (levels[above] - levels[cell])
    if cube[1] < ECCENTRIC_SHARE:
        walker.orbits[slot, ECCENTRICITY] = ECCENTRIC_WIDTH * math.sqrt(-2 * math.log(1 - cube[1] / ECCENTRIC_SHARE))
    else:
        walker.orbits[slot, ECCENTRICITY] = math.sqrt(-2 * math.log((1 - cube[1]) / (1 - ECCENTRIC_SHARE)))
    period = 1 / (frequencies.tops[slot] - cells * frequencies.steps[slot])
    if not _set_period(rows, tables, walker, slot, period, 2 * math.pi * cube[2]):
        return np.inf
    return _shape_boost(tables, frequencies, walker, slot) + _amplitude_boost(
        rows, tables, walker, slot, beta, cube[3:]
    )


@lean
def boost(rows: Rows, tables: Tables, frequencies: Frequencies, walker: Walker, slot: int, beta: float) -> float:
    """The boost with which `draw_orbit` would give the orbit that is in a slot."""
    amplitude = _amplitude_boost(rows, tables, walker, slot, beta, walker.log_l[:0])
    return _shape_boost(tables, frequencies, walker, slot) + amplitude


@lean
def exchangeable(tables: Tables, count: int) -> int:
    """How many of the first `count` orbits, counted from the last, have the last one's priors."""
    alike = 1
    while alike < count and tables.of_orbit[count - 1 - alike, PERIOD] == tables.of_orbit[count - 1, PERIOD]:
        alike += 1
    return alike


@lean
def remove(now: Walker, new: Walker, slot: int) -> None:
    """Take an orbit out of the `new` walker, whose last takes its slot."""
    new.count[0] -= 1
    copy_orbit(now, new.count[0], new, slot)
    new.changed[slot] = True


@lean
def jump_to_relative(
    rows: Rows,
    tables: Tables,
    frequencies: Frequencies,
    now: Walker,
    new: Walker,
    slot: int,
    beta: float,
    cube: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Take an orbit to an alias of its frequency, with the same phases at the rows. Or else multiply or divide its
    period by a whole number, and keep a time of periastron. It keeps its e, and its a is drawn anew."""
    period, anomaly, aliases, log_jacobian = now.elements[slot, 0], now.elements[slot, 4], frequencies.aliases, 0.0
    multiple, sign = MULTIPLES[int(cube[0] * len(MULTIPLES))], 1 if cube[1] < 0.5 else -1
    if len(aliases) and rng.random() < ALIAS_CHANCE:
        peak = pick(aliases[:, 0], cube[0])
        frequency, anomaly = 1 / period + sign * aliases[peak, 1], anomaly - sign * aliases[peak, 2]
        # An orbit of negative frequency is one that runs backwards.
        period, anomaly = 1 / abs(frequency), anomaly if frequency > 0 else -anomaly
        log_jacobian = math.log(period / now.elements[slot, 0])
    elif sign > 0:
        period, anomaly = period / multiple, anomaly * multiple % (2 * math.pi)
    else:
        period, anomaly = period * multiple, (anomaly + 2 * math.pi * int(cube[2] * multiple)) / multiple
    log_odds = -np.inf
    if _set_period(rows, tables, new, slot, period, anomaly):
        log_odds = _log_period_prior(tables, new, slot) - _amplitude_boost(rows, tables, new, slot, beta, cube[3:])
        log_odds -= _log_period_prior(tables, now, slot) - _amplitude_boost(rows, tables, now, slot, beta, cube[:0])
    decide(rows, now, new, beta, log_odds + log_jacobian, rng)


@lean
def swap(
    rows: Rows, tables: Tables, now: Walker, new: Walker, first: int, second: int, rng: np.random.Generator
) -> None:
    """Exchange two orbits whose period priors differ, if both priors allow it."""
    log_odds = 0.0
    for slot, other in (first, second), (second, first):
        copy_orbit(now, other, new, slot)
        new.changed[slot] = True
        new.orbits[slot, PERIOD] = invert(tables.cubics[tables.of_orbit[slot, PERIOD]], now.elements[other, 0])
        if new.orbits[slot, PERIOD] < REACH:
            log_odds += _log_period_prior(tables, new, slot) - _log_period_prior(tables, now, slot)
        else:
            log_odds = -np.inf
    decide(rows, now, new, 1.0, log_odds, rng)
