"""What every guide can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nestcep.model import Z_LIMIT, Draws, Target
from nestcep.numerics.weights import log_standard_normal
from nestcep.priors import from_cube

# A z so far out that the target gives it no likelihood.
DISCARDED = Z_LIMIT + 1
# Draws are made and weighed this many at a time, which bounds the memory.
BATCH = 8192


@dataclass(frozen=True)
class WeightedPoints:
    """What a density is refitted to: points `z` (n, ndim), with `weights` (n,) that sum to one.

    The fit is to be wider than the points by 1 + `inflation` / √ndim. `step` counts the refits before this one.
    """

    z: np.ndarray
    weights: np.ndarray
    rng: np.random.Generator
    inflation: float
    step: int = 0


class Density(ABC):
    """A normalised density q(z), which is drawn from by transforming `cube_size` uniform numbers.

    It may discard some of its mass, by mapping it to `DISCARDED`. Such draws count, and have no weight.
    """

    @property
    @abstractmethod
    def cube_size(self) -> int:
        """How many uniform numbers make one draw."""

    @abstractmethod
    def transform(self, cube: np.ndarray) -> np.ndarray:
        """z (n, ndim), distributed as q if the points (n, cube_size) are uniform."""

    @abstractmethod
    def log_density(self, z: np.ndarray) -> np.ndarray:
        """ln q (n,) at points (n, ndim)."""

    def refit(self, points: WeightedPoints) -> "Density":
        """A new density of the same kind that fits the points. By default, a density stays as it is."""
        return self

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.transform(rng.random((size, self.cube_size)))

    def draw(self, target: Target, size: int, rng: np.random.Generator, *, full: bool) -> Draws:
        """`size` weighted draws; `full` weighs a collapsed model by its full likelihood."""
        batches = (self.sample(min(size - first, BATCH), rng) for first in range(0, size, BATCH))
        return Draws.join([target.weigh(z, self.log_density(z), rng, full=full) for z in batches])


@dataclass(frozen=True)
class StandardNormal(Density):
    """N(0, I), which is the prior of z."""

    ndim: int

    @property
    def cube_size(self) -> int:
        return self.ndim

    def transform(self, cube: np.ndarray) -> np.ndarray:
        return from_cube(cube)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return log_standard_normal(z)
