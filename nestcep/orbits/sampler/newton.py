"""The move of some orbits within their peak, shaped by the Fisher matrix H of their numbers.

With g the gradient, the step is (1 − r) H⁻¹ g + √(1 − r²) H^−½ ε, for a random r (Girolami & Calderhead 2011). At
r = 0 that is a draw about the end of a Gauss-Newton step, which is exact for a Gaussian peak. It needs no tuning, and
suits any eccentricity and any correlation between orbits.
"""

import math

import numpy as np

from nestcep.numerics.compiled import lean
from nestcep.numerics.triangular import cholesky, solve_lower, solve_upper
from nestcep.orbits.noise import Rows
from nestcep.orbits.orbit import ORBIT_SIZE, anomaly_before_conjunction
from nestcep.orbits.sampler.priors import AMPLITUDE, ECCENTRICITY, LONGITUDE, OMEGA, PERIOD, Tables, look_up
from nestcep.orbits.sampler.walker import Walker, decide, log_prior, place, project, set_residuals

# The precision that stands for an angle's uniform prior, which holds its steps to about a radian.
ANGLE_PRECISION = 0.5
# A faint orbit's curve is not linear in its frequency beyond this drift of phase, in radians at the rows' rms time.
LONGEST_DRIFT = 1.5
# The step of a finite difference.
NUDGE = 1e-6


@lean
def _set_slopes(rows: Rows, tables: Tables, walker: Walker, slot: int, first: int) -> float:
    """Put the slopes of an orbit's curve by its five numbers into the walker's columns, from `first` on. Returns the
    slope of the mean anomaly's rate by the period's z."""
    numbers, own, columns = walker.orbits[slot], tables.of_orbit[slot], walker.columns
    period = walker.elements[slot, 0]
    amplitude = walker.elements[slot, 1]
    e = walker.elements[slot, 2]
    omega = numbers[OMEGA]
    rate = -2 * math.pi * look_up(tables.cubics[own[PERIOD]], numbers[PERIOD])[1] / period**2
    by_size = look_up(tables.cubics[own[AMPLITUDE]], numbers[AMPLITUDE])[1]
    by_shape = look_up(tables.cubics[own[ECCENTRICITY]], numbers[ECCENTRICITY])[1]
    # The time at which the period leaves the mean anomaly as it is, and that anomaly's slopes by λ, e and ω.
    pivot, by_timing, by_e, by_omega = 0.0, 1.0, 0.0, -1.0
    if own[LONGITUDE] >= 0:
        pivot, days = look_up(tables.cubics[own[LONGITUDE]], numbers[LONGITUDE])
        anomaly, by_timing = anomaly_before_conjunction(period, e, omega, 0.0), -2 * math.pi * days / period
        by_e = math.sin(anomaly_before_conjunction(period, e + NUDGE, omega, 0.0) - anomaly) / NUDGE
        by_omega = math.sin(anomaly_before_conjunction(period, e, omega + NUDGE, 0.0) - anomaly) / NUDGE
    cos, sin, flat = math.cos(omega), math.sin(omega), 1 / (1 - e * e)
    speed = flat * math.sqrt(flat)
    for i in range(len(rows.time)):
        x, y = walker.true[slot, 0, i], walker.true[slot, 1, i]
        by_true = -amplitude * (y * cos + x * sin)
        by_mean = by_true * (1 + e * x) ** 2 * speed
        columns[first + PERIOD, i] = by_mean * rate * (rows.time[i] - pivot)
        columns[first + AMPLITUDE, i] = by_size * ((x + e) * cos - y * sin)
        columns[first + LONGITUDE, i] = by_mean * by_timing
        columns[first + ECCENTRICITY, i] = by_shape * (
            by_true * y * (2 + e * x) * flat + amplitude * cos + by_mean * by_e
        )
        columns[first + OMEGA, i] = by_true - amplitude * e * sin + by_mean * by_omega
    return rate


@lean
def fisher(rows: Rows, tables: Tables, walker: Walker, slots: np.ndarray, beta: float) -> float:
    """Put the Cholesky factor L of H into the walker's `gram`, with L⁻¹ g in the row below. Returns ln |L|."""
    size, gram = ORBIT_SIZE * len(slots), walker.gram
    for index in range(len(slots)):
        gram[-1, index] = _set_slopes(rows, tables, walker, slots[index], ORBIT_SIZE * index)
    set_residuals(rows, walker, -1, walker.columns[size])
    project(rows, walker, size)
    for j in range(size + 1):
        for k in range(min(j + 1, size)):
            gram[j, k] *= beta
    spread = (rows.time[-1] - rows.time[0]) / math.sqrt(12)
    for index in range(len(slots)):
        numbers, at = walker.orbits[slots[index]], ORBIT_SIZE * index
        timed = tables.of_orbit[slots[index], LONGITUDE] >= 0
        gram[at + PERIOD, at + PERIOD] += 1 + (gram[-1, index] * spread / LONGEST_DRIFT) ** 2
        gram[size, at + PERIOD] -= numbers[PERIOD]
        gram[at + LONGITUDE, at + LONGITUDE] += 1.0 if timed else ANGLE_PRECISION
        gram[size, at + LONGITUDE] -= numbers[LONGITUDE] if timed else 0.0
        gram[at + OMEGA, at + OMEGA] += ANGLE_PRECISION
        for radius in AMPLITUDE, ECCENTRICITY:
            gram[at + radius, at + radius] += 1 + numbers[radius] ** -2
            gram[size, at + radius] += 1 / numbers[radius] - numbers[radius]
    log_root = cholesky(gram, size)
    solve_lower(gram, gram[size, :size])
    return log_root


@lean
def newton_move(
    rows: Rows,
    tables: Tables,
    now: Walker,
    new: Walker,
    slots: np.ndarray,
    beta: float,
    climbing: bool,
    rng: np.random.Generator,
) -> bool:
    """A chain that is `climbing` leaves out the proposal's densities, which forbid a long step up a sharp peak."""
    size, log_odds = ORBIT_SIZE * len(slots), -fisher(rows, tables, now, slots, beta)
    # Some steps are whole. The others are shorter, for a curved ridge or a faint orbit.
    share = min(math.exp(rng.uniform(-5.0, 2.0)), 1.0)
    width, step = math.sqrt(share * (2 - share)), now.gram[-1, :size]
    for j in range(size):
        normal = rng.standard_normal()
        step[j] = share * now.gram[size, j] + width * normal
        log_odds += normal**2 / 2
    solve_upper(now.gram, step)
    log_priors = 0.0
    for index in range(len(slots)):
        slot, new.changed[slots[index]] = slots[index], True
        for number in range(ORBIT_SIZE):
            new.orbits[slot, number] += step[ORBIT_SIZE * index + number]
        log_priors += log_prior(tables, new, slot) - log_prior(tables, now, slot)
    if not log_priors > -np.inf:
        return decide(rows, now, new, beta, -np.inf, rng)
    for slot in slots:
        place(rows, tables, new, slot)
    if climbing:
        return decide(rows, now, new, beta, log_priors, rng)
    log_odds += fisher(rows, tables, new, slots, beta)
    for j in range(size):
        back = share * new.gram[size, j] + step[j] / new.gram[j, j]
        for k in range(j + 1, size):
            back += new.gram[k, j] * step[k]
        log_odds -= (back / width) ** 2 / 2
    return decide(rows, now, new, beta, log_odds + log_priors, rng)
