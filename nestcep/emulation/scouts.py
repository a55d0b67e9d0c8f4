"""Calls at the far ends of the posterior, where a ridge may go on further than the emulator knows.

Tempering reaches out in all directions at once, and so not far in any. A scout follows the crest in one direction.
"""

import numpy as np

from nestcep.emulation.emulator import Emulator
from nestcep.numerics.weights import log_standard_normal

# A scout gains between these amounts in ln density for each standard deviation that it moves along its parameter.
TILTS = 2.5, 5.0
# It takes so many steps, each the best of so many trials, as judged with noise of this size.
STEPS, TRIALS, NOISE = 20, 8, 0.5
# It starts from one of so many best points. Its trials are differences between two of so many, times a factor whose ln
# lies within these limits.
STARTS, FELLOWS, LOG_LENGTHS = 4, 60, (-2.0, 0.0)
# It ends this share of the walkers' scatter from where its steps led, since one that did not move would repeat a call.
JITTER = 1e-3


def scout(
    emulator: Emulator, walkers: np.ndarray, high: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Points z (count, ndim) near the top of the emulator, when that is tilted along one parameter for each.

    A scout starts from the best of the `walkers` and `high` calls, so it goes on from where the last one got to.
    """
    ndim, scouts = walkers.shape[1], np.arange(count)
    known, x = np.vstack([walkers, high]), emulator.coordinates(walkers, emulator.best)
    ways = np.resize(rng.permutation(np.vstack([np.eye(ndim), -np.eye(ndim)])), (count, ndim))
    tilts = ways * rng.uniform(*TILTS, (count, 1)) / (x.std(axis=0) + 1e-100)

    def heights(z: np.ndarray) -> np.ndarray:
        """Of points (trials, count, ndim)."""
        points = z.reshape(-1, ndim)
        gains = (emulator.coordinates(points, emulator.best).reshape(z.shape) * tilts).sum(axis=2)
        return (emulator.tempered(points) + log_standard_normal(points)).reshape(gains.shape) + gains

    gains = emulator.coordinates(known, emulator.best) @ tilts.T
    ranks = np.argsort(-gains - (emulator.tempered(known) + log_standard_normal(known))[:, None], axis=0)
    z = known[ranks[rng.integers(STARTS, size=count), scouts]]
    for _ in range(STEPS):
        # Differences between the points at the same end follow the ridge's direction there.
        first, second = known[ranks[rng.integers(FELLOWS, size=(2, TRIALS, count)), scouts]]
        trials = z + (first - second) * np.exp(rng.uniform(*LOG_LENGTHS, (TRIALS, count, 1)))
        trials[0] = z
        z = trials[(heights(trials) + NOISE * rng.gumbel(size=(TRIALS, count))).argmax(axis=0), scouts]
    return z + JITTER * walkers.std(axis=0) * rng.standard_normal(z.shape)
