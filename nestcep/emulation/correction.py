"""Z = Z of the emulator × the mean of L over its emulator, from fresh true calls."""

import numpy as np

from nestcep.estimators import Estimate
from nestcep.model import Draws, Target
from nestcep.numerics.weights import effective_size, log_mean, log_standard_normal, normalise, resample

# The shares of the calls that follow the emulator's posterior, that posterior with its likelihood raised to the
# power 1 / (1 + WIDENING / √ndim), and the guide with its heavy tails. The last two find what the emulator underrates.
SHARES, WIDENING = np.array([0.6, 0.33, 0.07]), 6.0
# A sample that lacks a rare heavy weight is too low, and its scatter too small. So the error also holds this many
# times the share of the largest weight.
TAIL_FACTOR = 1.0


def correct(target: Target, pool: Draws, size: int, rng: np.random.Generator) -> tuple[Draws, Estimate]:
    """True calls at `size` of the emulator's weighted draws, with their weights; and ln(Z / Z of the emulator).

    Each draw is picked with a known chance, and its weight is divided by that chance (Horvitz & Thompson 1952). So
    the mean weight has no bias, however poor the emulator is. A poor one only makes the weights scatter.
    """
    inside = np.flatnonzero(pool.log_l > -np.inf)
    z, log_l, log_w = pool.z[inside], pool.log_l[inside], pool.log_w[inside]
    power = 1 / (1 + WIDENING / np.sqrt(target.ndim))
    chances = SHARES @ [normalise(log_w), normalise(log_w + (power - 1) * log_l), normalise(0 * log_w)]
    rows, picks = np.unique(resample(chances, size, rng), return_inverse=True)
    log_q = (log_l + log_standard_normal(z) - log_w + np.log(chances * len(pool)))[rows]
    once = target.weigh(z[rows], log_q, rng, full=True)
    draws = Draws(once.z[picks], once.collapsed[picks], once.log_l[picks], once.log_w[picks])
    # A draw that was picked many times is still one call, and says no more than one does.
    log_shares = once.log_w + np.log(np.bincount(picks))
    effective, largest = effective_size(log_shares), float(normalise(log_shares).max())
    error = np.sqrt(max(1 / effective - 1 / size, 0) + (TAIL_FACTOR * largest) ** 2) if effective else np.inf
    diagnostics = {"true_calls": len(rows), "effective_calls": effective}
    return draws, Estimate(log_mean(draws.log_w) - log_mean(pool.log_w), float(error), diagnostics)
