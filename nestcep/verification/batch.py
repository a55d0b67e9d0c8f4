"""One batch of importance draws from both sides' guides, each draw weighed under both."""

from dataclasses import dataclass, replace

import numpy as np

from nestcep.densities.density import BATCH, Density
from nestcep.model import Draws, Target, log_weights
from nestcep.numerics.weights import log_mean, normalise
from nestcep.search.landscape import HEAVY, UNREACHED_RATIO

# A draw under this share of the mean weight is not worth weighing under the other guide.
LIGHT = 1e-4
# A guide has found a place if it is well within its reach there.
WELL_REACHED = 0.2


@dataclass(frozen=True)
class Batch:
    """`sides` holds each guide's draws with its own weights. `pooled` holds them all, weighed against the sum of the
    guides in the proportion of their draws (Veach & Guibas 1995), which is right wherever either guide reaches.
    `log_w` (2, n) is ln(L π / q) of the pooled draws under each guide."""

    sides: tuple[Draws, ...]
    pooled: Draws
    log_w: np.ndarray

    @classmethod
    def draw(cls, target: Target, guides: list[Density], sizes: list[int], rng: np.random.Generator) -> "Batch":
        sides = tuple(guide.draw(target, size, rng, full=True) for guide, size in zip(guides, sizes, strict=True))
        pooled, owner = Draws.join(list(sides)), np.repeat([0, 1], sizes)
        log_w = np.array([pooled.log_w, pooled.log_w])
        if guides[0] is not guides[1]:
            matter = pooled.log_w > log_mean(pooled.log_w) + np.log(LIGHT)
            for side, guide in enumerate(guides):
                rows = np.flatnonzero(matter & (owner != side))
                for part in (rows[first : first + BATCH] for first in range(0, len(rows), BATCH)):
                    z = pooled.z[part]
                    log_w[side, part] = log_weights(z, pooled.log_l[part], guide.log_density(z))
        log_shares = np.log(np.array(sizes) / sum(sizes))[:, None]
        return cls(sides, replace(pooled, log_w=-np.logaddexp(*(log_shares - log_w))), log_w)

    @property
    def is_empty(self) -> bool:
        """Whether no draw has any weight."""
        return not self.pooled.log_w.max() > -np.inf

    def heaviest(self) -> Draws:
        """The draws that each hold over `HEAVY` of the weight, with ln of the evidence that each stands for."""
        draws = self.pooled
        rows = np.flatnonzero(normalise(draws.log_w) > HEAVY)
        return Draws(draws.z[rows], draws.collapsed[rows], draws.log_l[rows], draws.log_w[rows] - np.log(len(draws)))

    def unexplained(self, earlier: Draws, guide: Density) -> float:
        """The share of Z that an `earlier` batch's `heaviest` draws stand for, and that this batch of the `guide`
        could not have met."""
        if self.is_empty or not len(earlier):
            return 0.0
        log_z = log_mean(self.pooled.log_w)
        log_w = log_weights(earlier.z, earlier.log_l, guide.log_density(earlier.z))
        log_shares = log_w - log_z - np.log(len(self.pooled))
        return float(np.exp(np.minimum(earlier.log_w - log_z, 0))[log_shares > np.log(HEAVY)].sum())

    def _ratios(self, most: np.ndarray | float) -> np.ndarray:
        """The posterior's density over each guide's (2, n), cut off at `most`."""
        return np.exp(np.minimum(self.log_w - log_mean(self.pooled.log_w), np.log(most)))

    def unreached(self, sizes: list[int]) -> np.ndarray:
        """The share of the posterior (2,) that each guide does not reach with a batch of its size, but the other does.

        It is lowered by two of its errors. A stray heavy draw is no region, and is left to the test of the tail.
        """
        if self.is_empty:
            return np.zeros(2)
        limits = np.maximum(HEAVY * np.array(sizes), UNREACHED_RATIO)[:, None]
        ratios, weights = self._ratios(2 * limits) / limits, normalise(self.pooled.log_w)
        lacking = (ratios > 1) & (ratios[::-1] < WELL_REACHED)
        return np.maximum(lacking @ weights - 2 * np.sqrt(lacking @ weights**2), 0)

    def variances(self) -> np.ndarray:
        """The relative variance (2,) of each guide's weights. The other guide's draws show gaps that its own do not."""
        if self.is_empty:
            return np.full(2, np.inf)
        return self._ratios(2 * UNREACHED_RATIO) @ normalise(self.pooled.log_w) - 1
