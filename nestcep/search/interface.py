"""What verification needs of a search."""

from abc import ABC, abstractmethod

import numpy as np

from nestcep.densities import Density, Symmetry
from nestcep.model import Target
from nestcep.numerics.weights import resample
from nestcep.search.landscape import Landscape, reached_by
from nestcep.search.populations import Cloud

SIDES = (0, 1)
# Climbs go on from this many of a population's points, so that its modes' hints are followed too.
CLOUD_CLIMBS = 4
# A budget is tight if it leaves fewer calls than this for each start and parameter.
TIGHT = 200
# Climbs from given points may take this share of the remaining calls. The rest is for measuring their peaks.
FOLLOW_SHARE = 0.6


class Search(ABC):
    """Looks for the posterior from two sides that share nothing, so that each can show what the other missed.

    No method makes more calls than the target allows. `method` says what the latest `deepen` did, and `reach` is the
    smallest basin, as a share of the prior, that would have been entered with 95% probability, if that is known.
    """

    method = ""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.landscape = Landscape(target, rng)
        self.clouds: tuple[list[Cloud], list[Cloud]] = [], []
        self._last_finder = 0
        self._fits: dict[tuple[int, int], tuple[Symmetry, Density]] = {}

    @abstractmethod
    def deepen(self, effort: int) -> None:
        """Search anew from both sides. `effort` is 1 at first, and then doubles."""

    @abstractmethod
    def survey(self) -> list[str]:
        """A quick search from side 0 alone, for a model that may well be negligible. Returns any signs that it is
        too quick for this model."""

    @abstractmethod
    def doubts(self) -> list[str]:
        """The ways in which the search so far is too shallow for `verified`."""

    @property
    def reach(self) -> float | None:
        return None

    def can_deepen(self, effort: int) -> bool:
        """Whether the allowed calls are enough for `deepen` to be of use."""
        return True

    def extend(self) -> None:  # noqa: B027
        """Spend the allowed calls on whatever is still to be done, if the search can be taken up again."""

    def new_finders(self, count: int, side: int | None = None) -> np.ndarray:
        """Numbers (count,) for new searches: even on side 0 and odd on side 1. With no `side`, they alternate."""
        first, self._last_finder = self._last_finder, self._last_finder + 2 * count
        return first + 2 * np.arange(count) + (np.arange(count) % 2 if side is None else side)

    def follow(self, z: np.ndarray, side: int) -> int:
        """Climb from points (n, ndim) that one search gave, such as a user's starts. Returns its number."""
        finder = int(self.new_finders(1, side)[0])
        # Under a tight budget one start goes first, so that at least its peak is measured.
        for part in np.split(z, [1]) if self.target.remaining < TIGHT * z.size else [z]:
            with self.target.allowing(FOLLOW_SHARE * self.target.remaining):
                self.landscape.climb(part, finder)
            self.landscape.examine()
        return finder

    def follow_clues(self, z: np.ndarray) -> None:
        """Climb from points (n, ndim) that calls outside the searches chanced on."""
        if len(z):
            self.landscape.climb(z, self.new_finders(len(z)))
            self.landscape.examine()

    def add_cloud(self, cloud: Cloud, side: int) -> None:
        """Take in a population's weighted points as one side's, and climb from a few of them."""
        self.clouds[side].append(cloud)
        self.follow(cloud.z[resample(cloud.weights, CLOUD_CLIMBS, self.rng)], side)

    def guide_to(self, cloud: Cloud) -> Density:
        """A guide to a population's points, folded by the current symmetry. It is fitted once for each symmetry."""
        symmetry = self.landscape.symmetry
        if (key := (id(cloud), id(symmetry))) not in self._fits:
            self._fits[key] = symmetry, cloud.guide(self.target.model.periodic, self.rng, symmetry)
        return self._fits[key][1]

    def populations_reach(self, z: np.ndarray, heights: np.ndarray) -> np.ndarray:
        """Which of some folded points (n, ndim), of these heights (n,), a population of each side has reached."""
        reached = np.zeros((len(SIDES), len(z)), bool)
        for side in SIDES:
            for cloud in (cloud for cloud in self.clouds[side] if cloud.complete):
                log_z = cloud.log_z - self.landscape.symmetry.log_copies
                reached[side] |= reached_by(self.guide_to(cloud), log_z)(z, heights)
        return reached[0] & reached[1]

    def densities(self, side: int | None) -> list[Density]:
        """What a side, or both, has found: a guide to most of it, then any others that this must come to cover."""
        # A population that the budget cut short is of use only if it got near the peaks.
        clouds = [*self.clouds[0], *self.clouds[1]] if side is None else self.clouds[side]
        useful = [cloud for cloud in clouds[::-1] if cloud.complete or cloud.log_z > self.landscape.log_z - 3]
        fitted = [self.guide_to(cloud) for cloud in useful]
        first = self.landscape.guide(side, fitted[0] if fitted else None)
        return [] if first is None else [first, *map(self.landscape.unfolding, fitted[1:])]
