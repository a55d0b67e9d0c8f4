"""What every guide can do."""

from abc import ABC, abstractmethod

import numpy as np

from nestcep.model.target import Z_LIMIT, Draws, Target

# A z so far out that the target gives it no likelihood.
DISCARDED = Z_LIMIT + 1
# Draws are made and weighed this many at a time, which bounds the memory.
BATCH = 8192


class Density(ABC):
    """A density of z that can guide a run. It may discard some of its mass, by mapping it to `DISCARDED`."""

    cube_size: int
    # How many draws a refit needs, against a `Guide` of the same dimension.
    appetite = 1

    @abstractmethod
    def transform(self, cube: np.ndarray) -> np.ndarray:
        """z (n, ndim), distributed as q if the points (n, cube_size) are uniform."""

    @abstractmethod
    def log_density(self, z: np.ndarray) -> np.ndarray:
        """ln q (n,) at points (n, ndim)."""

    @abstractmethod
    def refit(
        self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int
    ) -> "Density":
        """A density of the same kind for points whose weights sum to one, at this `step` of an adaptation."""

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.transform(rng.random((size, self.cube_size)))

    def draw(self, target: Target, size: int, rng: np.random.Generator, *, full: bool) -> Draws:
        """`size` weighted draws; `full` weighs a collapsed model by its full likelihood."""
        batches = (self.sample(min(size - first, BATCH), rng) for first in range(0, size, BATCH))
        return Draws.join([target.weigh(z, self.log_density(z), rng, full=full) for z in batches])
