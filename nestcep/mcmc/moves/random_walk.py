"""Gaussian steps along the axes, at a scale that is drawn anew for each walker."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nestcep.mcmc.ensemble import Move, Proposed
from nestcep.numerics.weights import log_uniform


@dataclass
class RandomWalk(Move):
    """Moves each of some `columns`, with the probability `share`, by N(0, (s w)²).

    s is log-uniform between the two `scales`. `widths` gives w (n, columns) at the columns' values; without it, w = 1.
    """

    columns: slice
    scales: tuple[float, float]
    widths: Callable[[np.ndarray], np.ndarray] = np.ones_like
    share: float = 1.0

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        new, old = z.copy(), z[:, self.columns]
        moving, noise, there = rng.random(old.shape) < self.share, rng.standard_normal(old.shape), self.widths(old)
        new[:, self.columns] += np.where(moving, log_uniform(*self.scales, len(z), rng)[:, None] * there * noise, 0)
        ratios = there / self.widths(new[:, self.columns])
        return new, np.sum(np.log(ratios) + noise**2 * (1 - ratios**2) / 2, axis=1, where=moving)
