"""What chains have learnt of the rival solutions, for the jumps between them in pattern_jumps.py.

A state's *pattern* is the set of windows of frequency in which it has a clear orbit. An orbit's coordinates here are
its period's z, its amplitude's ρ, λ, and the z of (e, ω).
"""

from typing import Any, NamedTuple

import numpy as np

from nestcep.orbits.model import OrbitModel
from nestcep.orbits.orbit import ORBIT_SIZE
from nestcep.orbits.sampler.mixtures import Mixtures, fit_components, pack
from nestcep.orbits.sampler.walker import States
from nestcep.orbits.signals import WINDOW, claim, find_windows

# A window holds a clear orbit in this share of the states. There are up to so many windows, and so many patterns.
LEAST_SHARE, MAX_WINDOWS, MAX_PATTERNS = 0.005, 30, 25
# A mixture needs so many states for each of its orbits. That of a pattern has up to so many components, and that of one
# window, which may be a comb of peaks, up to the last number.
STATES_PER_ORBIT, PATTERN_COMPONENTS, WINDOW_COMPONENTS = 10, 4, 10
# So many states of a chain are worth about one independent sample.
ALIKE = 8
# A window is chosen for an exchange in proportion to the variance between the chains' shares of states that hold it,
# which is its part in the errors, plus this.
LEAST_CHANCE = 0.0003
# So many windows get mixtures of a process's settings, each of which takes a while to fit.
PROCESS_WINDOWS = 3


class Patterns(NamedTuple):
    """An orbit is clear if it is exchangeable, which those from slot `first` on are, and has a K above `least`. Each of
    the `windows` (w, 2) in turn claims its strongest clear orbit, whose λ is counted from that window's `longitudes`.

    `whole` is one mixture over all the common patterns' orbits, and `noise` the mean z of each component's pattern.
    `single` holds a mixture for each window's orbit, and `chances` the running total of each window's chance.

    For the states without (0) and with (1) each window, `noise_means` (w, 2, ·) and `noise_roots` (w, 2, ·, ·) are a
    Gaussian of the noise's z, and `shifts` (w, 2, w, 5) how far the other windows' orbits lie from their usual places.
    A Gaussian process's settings are far from Gaussian. So for the windows that are exchanged most, `processes` holds
    mixtures of the noise's z, of which that for window w without or with it has the number 2 w or 2 w + 1.
    """

    first: int
    least: float
    windows: np.ndarray
    longitudes: np.ndarray
    whole: Mixtures
    noise: np.ndarray
    single: Mixtures
    chances: np.ndarray
    noise_means: np.ndarray
    noise_roots: np.ndarray
    shifts: np.ndarray
    processes: Mixtures


def _conditions(noise: np.ndarray, held: np.ndarray, coordinates: np.ndarray) -> tuple[np.ndarray, ...]:
    """`noise_means`, `noise_roots` and `shifts`, from which states `held` (w, n) each window, and `coordinates`
    (w, n, 5) that are zero where they did not. What few states say is shrunk towards what all say."""
    groups, size = np.stack([~held, held], axis=1).astype(float), noise.shape[1]
    counts, centred = groups.sum(axis=2)[..., None], noise - noise.mean(axis=0)
    usual = centred.T @ centred / len(noise) + 1e-6 * np.eye(size)
    doubt = (ALIKE * size * np.exp(-counts / (ALIKE * size)) + 0.1)[..., None]
    means = groups @ centred / (counts + ALIKE)
    squares = (
        np.einsum("wgn,ni,nj->wgij", groups, centred, centred, optimize=True)
        - counts[..., None] * means[..., None] * means[..., None, :]
    )
    roots = np.linalg.cholesky((squares + doubt * usual) / (counts[..., None] + doubt))
    totals = np.maximum(held.sum(axis=1), 1)[:, None, None]
    offsets = held[..., None] * (coordinates - coordinates.sum(axis=1, keepdims=True) / totals)
    spreads = np.sqrt(np.square(offsets).sum(axis=1) / totals[:, 0])
    together = np.maximum(groups @ held.T, 1)[..., None]
    shifts = np.einsum("wgn,vni->wgvi", groups, offsets, optimize=True) / together
    significant = (np.abs(shifts) > spreads * np.maximum(2 * np.sqrt(ALIKE / together), 0.3)).any(
        axis=-1, keepdims=True
    )
    return noise.mean(axis=0) + means, roots, np.ascontiguousarray(shifts * significant)


def fit_patterns(
    states: States,
    chain: np.ndarray,
    elements: np.ndarray,
    first: int,
    least: float,
    model: OrbitModel,
    rng: np.random.Generator,
) -> Patterns:
    """From states, the `chain` (n,) of each, and their `Orbit.elements` (n, most, 5)."""
    size, most = elements.shape[:2]
    clear = (elements[:, :, 1] > least) & (np.arange(most) >= first)
    frequencies, strengths = np.where(clear, 1 / elements[:, :, 0], np.nan), elements[:, :, 1]
    found = find_windows(
        frequencies, strengths, np.full(size, 1 / size), model.baseline, max(LEAST_SHARE, STATES_PER_ORBIT / size)
    )
    windows = np.array([window for window, _ in found[:MAX_WINDOWS]], float).reshape(-1, 2)
    held, coordinates = np.zeros((len(windows), size), bool), np.zeros((len(windows), size, ORBIT_SIZE))
    longitudes, single = np.zeros(len(windows)), []
    for index, window in enumerate(windows):
        held[index] = own = (slots := claim(tuple(window), frequencies, strengths, clear)) >= 0
        z, rho, angle, radius, omega = states.orbits[own, slots[own]].T
        longitudes[index] = np.angle(np.exp(1j * angle).sum())
        turn = (angle - longitudes[index] + np.pi) % (2 * np.pi) - np.pi
        coordinates[index, own] = x = np.column_stack([z, rho, turn, radius * np.cos(omega), radius * np.sin(omega)])
        # A window that an earlier one has emptied keeps its place, with a mixture that is of no use.
        single += fit_components(
            1 << index, x if len(x) > ORBIT_SIZE else rng.random((50, ORBIT_SIZE)), 1, WINDOW_COMPONENTS, rng
        )
    masks, whole = 2 ** np.arange(len(windows)) @ held, []
    for mask, count in sorted(zip(*np.unique(masks, return_counts=True), strict=True), key=lambda pair: -pair[1])[
        :MAX_PATTERNS
    ]:
        x = coordinates[mask >> np.arange(len(windows)) & 1 > 0][:, masks == mask].transpose(1, 0, 2).reshape(count, -1)
        if count * ORBIT_SIZE >= STATES_PER_ORBIT * x.shape[1]:
            whole += fit_components(mask, x, count**0.5, PATTERN_COMPONENTS, rng)  # the rare get more than their due
    noise = np.array([states.noise[masks == component[0]].mean(axis=0) for component in whole]).reshape(
        -1, states.noise.shape[1]
    )
    shares = np.array([held[:, chain == number].mean(axis=1) for number in np.unique(chain)])
    chances = np.cumsum(shares.var(axis=0) + LEAST_CHANCE)
    processes = []
    for window in np.sort(np.argsort(-shares.var(axis=0))[: PROCESS_WINDOWS if model.process else 0]):
        if min(held[window].sum(), size - held[window].sum()) > ALIKE * states.noise.shape[1]:
            for side, own in enumerate((~held[window], held[window])):
                processes += fit_components(2 * window + side, states.noise[own], 1, WINDOW_COMPONENTS, rng)
    # A comb's mean says which of its teeth are held. A shift by that would take an orbit off its tooth.
    plain = np.ptp(windows, axis=1) * model.baseline < 1.5 * WINDOW
    conditions: Any = (
        *_conditions(states.noise, held, coordinates * plain[:, None, None]),
        pack(processes, states.noise.shape[1]),
    )
    mixtures = pack(whole, ORBIT_SIZE * most), noise, pack(single, ORBIT_SIZE)
    return Patterns(first, least, windows, longitudes, *mixtures, chances, *conditions)
