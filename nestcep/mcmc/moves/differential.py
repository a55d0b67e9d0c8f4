"""Differential evolution (ter Braak 2006), which follows the posterior's correlations with no fit to them."""

from dataclasses import dataclass

import numpy as np

from nestcep.mcmc.ensemble import Move, Proposed
from nestcep.numerics.weights import log_uniform


@dataclass
class DifferentialEvolution(Move):
    """Adds γ (a − b), for two donors a and b. γ √ndim is log-uniform between the two `scales`, about its best value
    for a Gaussian, 1.7. γ is cut off at one, where it hops between modes of the same shape.

    The donors are the walkers themselves, unless `donors` (groups, m, ndim) holds frozen points for each of some equal
    runs of walkers, which then do not interact (ter Braak & Vrugt 2008). `lengths` holds the last γ of each walker.
    """

    donors: np.ndarray | None = None
    scales: tuple[float, float] = (0.06, 4.6)

    def difference(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first - second

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        donors, (size, ndim) = z[None] if self.donors is None else self.donors, z.shape
        groups, picks = np.arange(size) * len(donors) // max(size, 1), rng.integers(donors.shape[1], size=(2, size))
        self.lengths = np.minimum(log_uniform(*self.scales, size, rng) / np.sqrt(ndim), 1)
        return z + self.lengths[:, None] * self.difference(donors[groups, picks[0]], donors[groups, picks[1]]), 0.0
