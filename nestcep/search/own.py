"""A model's own search, which takes the place of the general ones."""

from contextlib import suppress

import numpy as np

from nestcep.densities import Blend, Density
from nestcep.errors import OutOfCalls
from nestcep.model import Target
from nestcep.search.interface import SIDES, Search


class OwnSearch(Search):
    """Calls the model's `explorer` once for each side. It states no reach."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        super().__init__(target, rng)
        self.found: dict[int, Density] = {}
        # The calls that both sides took together in the last round, divided by its effort.
        self.cost = 0.0

    def _explore(self, side: int, effort: int) -> str:
        assert self.target.model.explorer is not None
        with suppress(OutOfCalls):
            method, self.found[side] = self.target.model.explorer(self.target, self.rng, effort, side == 1)
            return method
        return "a search that the budget cut short"

    def survey(self) -> list[str]:
        self.method = self._explore(0, 1)
        return [] if self.found else self.doubts()

    def deepen(self, effort: int) -> None:
        before = self.target.calls
        self.method = "guide from {}, check from {}".format(*(self._explore(side, effort) for side in SIDES))
        self.cost = (self.target.calls - before) / effort

    def can_deepen(self, effort: int) -> bool:
        """An explorer cannot be told to spend less, and one that is cut short has found nothing."""
        return self.target.remaining > effort * self.cost

    def doubts(self) -> list[str]:
        return [] if len(self.found) == len(SIDES) else ["the budget cut the model's own search short"]

    def densities(self, side: int | None) -> list[Density]:
        own = [found for found_side, found in self.found.items() if side in (found_side, None)]
        hinted = super().densities(side)
        return [Blend.evenly(*own, *hinted[:1]), *hinted[1:]] if own else hinted
