"""A jump between whole solutions that the chains have met.

Rival solutions often differ in several orbits at once, as with two aliases, or with an eccentric orbit and a resonant
pair. No birth or death leads from one to the other. A state's *pattern* is the set of windows of frequency in which it
has a clear orbit. This move replaces all those orbits by a draw from a Gaussian mixture for any pattern, and leaves the
others as they are. An orbit's coordinates here are its period's z, its amplitude's ρ, λ, and the z of (e, ω).
"""

import math
from typing import NamedTuple

import numpy as np

from nestcep.densities import Guide
from nestcep.numerics.compiled import lean
from nestcep.numerics.weights import LOG_2PI
from nestcep.orbits.noise import Rows
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.sampler.noise_moves import follow_noise
from nestcep.orbits.sampler.priors import AMPLITUDE, ECCENTRICITY, LONGITUDE, OMEGA, PERIOD, Tables
from nestcep.orbits.sampler.walker import States, Walker, copy_orbit, decide, log_prior, place
from nestcep.orbits.signals import claim, find_windows

# A window holds a clear orbit in this share of the states. There are up to so many windows, and so many patterns.
LEAST_SHARE, MAX_WINDOWS, MAX_PATTERNS = 0.015, 20, 40
# A pattern needs so many states for each of its orbits, and has a component for each so many, up to a limit.
STATES_PER_ORBIT, STATES_PER_COMPONENT, COMPONENTS = 7, 50, 4
# A fit's covariance is widened by this factor, and shrunk towards its diagonal as if by so many more states.
WIDEN, SHRINKING_STATES = 1.15, 4


class Patterns(NamedTuple):
    """An orbit is clear if it is exchangeable, which those from slot `first` on are, and has a K above `least`. Each of
    the `windows` (w, 2) in turn claims its strongest clear orbit, whose λ is counted from that window's `longitudes`.

    Each component has its pattern as the bits of `masks`, the running total of the weights in `levels`, ln of its
    density's peak in `heights`, and `means` and Cholesky `roots` padded with zeros. `noise` is its pattern's mean z.
    """

    first: int
    least: float
    windows: np.ndarray
    longitudes: np.ndarray
    masks: np.ndarray
    levels: np.ndarray
    heights: np.ndarray
    means: np.ndarray
    roots: np.ndarray
    noise: np.ndarray


def fit_patterns(
    states: States, elements: np.ndarray, first: int, least: float, baseline: float, rng: np.random.Generator
) -> Patterns:
    """From states with these `Orbit.elements` (n, most, 5)."""
    size, most = elements.shape[:2]
    clear = (elements[:, :, 1] > least) & (np.arange(most) >= first)
    frequencies, strengths = np.where(clear, 1 / elements[:, :, 0], np.nan), elements[:, :, 1]
    found = find_windows(frequencies, strengths, np.full(size, 1 / size), baseline, LEAST_SHARE)[:MAX_WINDOWS]
    masks, longitudes, coordinates = np.zeros(size, int), np.zeros(len(found)), []
    for index, (window, _) in enumerate(found):
        slots = claim(window, frequencies, strengths, clear)
        masks += (slots >= 0) << index
        z, rho, angle, radius, omega = states.orbits[np.arange(size), slots].T
        longitudes[index] = np.angle(np.exp(1j * angle[slots >= 0]).sum())
        turn = (angle - longitudes[index] + np.pi) % (2 * np.pi) - np.pi
        coordinates.append(np.column_stack([z, rho, turn, radius * np.cos(omega), radius * np.sin(omega)]))
    kinds, counts = np.unique(masks, return_counts=True)
    components = []
    for mask, count in sorted(zip(kinds.tolist(), counts, strict=True), key=lambda pair: -pair[1])[:MAX_PATTERNS]:
        own, noise = [x[masks == mask] for i, x in enumerate(coordinates) if mask >> i & 1], states.noise[masks == mask]
        if not own:
            components.append((mask, count**0.5, np.zeros(0), np.zeros((0, 0)), noise.mean(axis=0)))
        elif count >= STATES_PER_ORBIT * len(own):
            limit = int(np.clip(count / (STATES_PER_COMPONENT * len(own)), 1, COMPONENTS))
            fit = Guide.fit(np.hstack(own), None, rng, most=limit).mixture
            for weight, mean, matrix in zip(fit.weights, fit.means, fit.covariances, strict=True):
                shrunk = matrix + np.diag(np.diag(matrix)) * SHRINKING_STATES / (weight * count)
                # Rare patterns are offered more often than their due.
                components.append(
                    (mask, weight * count**0.5, mean, np.linalg.cholesky(WIDEN * shrunk), noise.mean(axis=0))
                )
    weights, wide = np.array([part[1] for part in components]), ORBIT_SIZE * most
    weights, means, roots = (
        weights / weights.sum(),
        np.zeros((len(weights), wide)),
        np.zeros((len(weights), wide, wide)),
    )
    heights = np.log(weights)
    for index, (_, _, mean, root, _) in enumerate(components):
        means[index, : len(mean)], roots[index, : len(mean), : len(mean)] = mean, root
        heights[index] -= np.log(np.diag(root)).sum() + len(mean) * LOG_2PI / 2
    windows = np.array([window for window, _ in found], float).reshape(-1, 2)
    noises = np.array([part[4] for part in components], float).reshape(len(weights), states.noise.shape[1])
    own_masks = np.array([part[0] for part in components], int)
    return Patterns(first, least, windows, longitudes, own_masks, np.cumsum(weights), heights, means, roots, noises)


@lean
def _claim(patterns: Patterns, walker: Walker, slots: np.ndarray) -> tuple[int, int]:
    """The walker's pattern, and its claimed slots, both as bits. Those slots go into `slots` in the windows' order."""
    mask = taken = size = 0
    for window in range(len(patterns.windows)):
        best, strongest = -1, patterns.least
        for slot in range(patterns.first, walker.count[0]):
            inside = patterns.windows[window, 0] <= 1 / walker.elements[slot, 0] <= patterns.windows[window, 1]
            if inside and walker.elements[slot, 1] > strongest and not taken >> slot & 1:
                best, strongest = slot, walker.elements[slot, 1]
        if best >= 0:
            mask, taken, slots[size], size = mask | 1 << window, taken | 1 << best, best, size + 1
    return mask, taken


@lean
def _log_boost(tables: Tables, patterns: Patterns, walker: Walker, mask: int, slots: np.ndarray) -> tuple[float, int]:
    """ln of the density with which the claimed orbits are proposed, over that of the prior for any labelling; and one
    of their pattern's components, or −1 if it has none."""
    x, white = walker.gram[0], walker.gram[1]
    size, log_priors = 0, 0.0
    for window in range(len(patterns.windows)):
        if mask >> window & 1:
            slot = slots[size // ORBIT_SIZE]
            numbers = walker.orbits[slot]
            turn = (numbers[LONGITUDE] - patterns.longitudes[window] + math.pi) % (2 * math.pi) - math.pi
            x[size], x[size + 1], x[size + 2] = numbers[PERIOD], numbers[AMPLITUDE], turn
            x[size + 3], x[size + 4] = (
                numbers[ECCENTRICITY] * math.cos(numbers[OMEGA]),
                numbers[ECCENTRICITY] * math.sin(numbers[OMEGA]),
            )
            log_priors += (
                log_prior(tables, walker, slot) - math.log(numbers[ECCENTRICITY]) - ORBIT_SIZE * LOG_2PI / 2
            )
            size += ORBIT_SIZE
    log_density, found = -np.inf, -1
    for component in range(len(patterns.masks)):
        if patterns.masks[component] == mask:
            height, root = patterns.heights[component], patterns.roots[component]
            for j in range(size):
                left = x[j] - patterns.means[component, j]
                for k in range(j):
                    left -= root[j, k] * white[k]
                white[j] = left / root[j, j]
                height -= white[j] ** 2 / 2
            log_density, found = np.logaddexp(log_density, height), component
    return log_density - log_priors - math.lgamma(walker.count[0] - patterns.first + 1), found


@lean
def _draw(
    rows: Rows, tables: Tables, patterns: Patterns, component: int, new: Walker, rng: np.random.Generator
) -> bool:
    """Add a draw of a component's orbits to a walker, if there is room and the priors allow them."""
    x, white = new.gram[0], new.gram[1]
    size = 0
    for window in range(len(patterns.windows)):
        if patterns.masks[component] >> window & 1:
            slot = new.count[0]
            if slot == len(new.orbits):
                return False
            for j in range(size, size + ORBIT_SIZE):
                white[j], x[j] = rng.standard_normal(), patterns.means[component, j]
                for k in range(j + 1):
                    x[j] += patterns.roots[component, j, k] * white[k]
            numbers, new.changed[slot] = new.orbits[slot], True
            numbers[PERIOD], numbers[AMPLITUDE], numbers[LONGITUDE] = (
                x[size],
                x[size + 1],
                x[size + 2] + patterns.longitudes[window],
            )
            numbers[ECCENTRICITY], numbers[OMEGA] = (
                math.hypot(x[size + 3], x[size + 4]),
                math.atan2(x[size + 4], x[size + 3]),
            )
            if abs(x[size + 2]) > math.pi or log_prior(tables, new, slot) == -np.inf:
                return False
            place(rows, tables, new, slot)
            new.count[0], size = slot + 1, size + ORBIT_SIZE
    return True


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
) -> None:
    """The noise shifts by the difference between the two patterns' means."""
    if not len(patterns.windows) or now.count[0] < patterns.first:
        return
    mask, taken = _claim(patterns, now, slots)
    log_odds, old = _log_boost(tables, patterns, now, mask, slots)
    if old < 0:
        return
    component, level, new.count[0] = 0, rng.random(), patterns.first
    while component + 1 < len(patterns.levels) and patterns.levels[component] < level:
        component += 1
    for slot in range(patterns.first, now.count[0]):
        if not taken >> slot & 1:
            copy_orbit(now, slot, new, new.count[0])
            new.changed[new.count[0]] = True
            new.count[0] += 1
    kept = new.count[0]
    possible = _draw(rows, tables, patterns, component, new, rng) and log_weights[new.count[0]] > -np.inf
    # The way back exists only if the windows claim the new orbits, each as it was drawn.
    possible = possible and _claim(patterns, new, slots)[0] == patterns.masks[component]
    for index in range(new.count[0] - kept):
        possible = possible and slots[index] == kept + index
    if possible:
        log_odds += log_weights[new.count[0]] - log_weights[now.count[0]]
        log_odds -= _log_boost(tables, patterns, new, patterns.masks[component], slots)[0]
        if patterns.masks[component] != mask:
            for index in range(len(new.z)):
                new.z[index] += patterns.noise[component, index] - patterns.noise[old, index]
            log_odds += follow_noise(rows, tables, now, new, True)
    decide(rows, now, new, beta, log_odds if possible else -np.inf, rng)
