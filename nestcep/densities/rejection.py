"""A guide that spares a dear likelihood the draws which a cheap and similar one finds light."""

from dataclasses import dataclass

import numpy as np

from nestcep.densities.density import DISCARDED, Density, WeightedPoints
from nestcep.model import Target, log_weights
from nestcep.numerics.weights import log_sum

DRAWS = 20_000
# The least chance of a draw to be kept, which bounds the harm where the two likelihoods differ.
FLOOR = 0.003


@dataclass(frozen=True)
class RejectionControl(Density):
    """Keeps a draw of `guide` with the chance p = w / (w + τ), where w is its weight under the `cheap` likelihood.

    The density is q p, so the evidence has no bias however poor `cheap` is. This is rejection control (Liu, Chen &
    Wong 1998), made smooth so that the weights have no ties.
    """

    guide: Density
    cheap: Target
    log_tau: float

    @classmethod
    def of(cls, guide: Density, cheap: Target, rng: np.random.Generator) -> "RejectionControl":
        """τ = Σ w² / 2 Σ w adds half to the weights' variance, and keeps about one draw for each effective one."""
        log_w = guide.draw(cheap, DRAWS, rng, full=False).log_w
        return cls(guide, cheap, log_sum(2 * log_w) - log_sum(log_w) - np.log(2))

    @property
    def cube_size(self) -> int:
        return self.guide.cube_size + 1

    def _log_chance(self, z: np.ndarray, log_q: np.ndarray) -> np.ndarray:
        log_w = log_weights(z, self.cheap.log_l(z), log_q)
        return np.maximum(-np.logaddexp(0, self.log_tau - log_w), np.log(FLOOR))

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z = self.guide.transform(cube[:, 1:])
        z[cube[:, 0] > np.exp(self._log_chance(z, self.guide.log_density(z)))] = DISCARDED
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        log_q, kept = np.full(len(z), -np.inf), (z != DISCARDED).any(axis=1)
        if kept.any():
            own = self.guide.log_density(z[kept])
            log_q[kept] = own + self._log_chance(z[kept], own)
        return log_q

    def refit(self, points: WeightedPoints) -> "RejectionControl":
        return self.of(self.guide.refit(points), self.cheap, points.rng)
