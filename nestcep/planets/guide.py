"""A guide for any number of planets, which accounts for their labellings exactly.

The posterior is the same under any of the n! orders of the exchangeable planets, so a guide needs to cover only
one, if its density is averaged over all. An *arrangement* gives each of m secure signals a slot, defined as the
strongest planet in a window of frequency, and draws the other n − m planets alike from one spare density. A draw
whose slots break that definition is discarded. So exactly one assignment of planets to slots has density, and
the average over labellings is (n − m)! / n! times that assignment's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import lgamma

import numpy as np

from nestcep.densities.density import DISCARDED, Density
from nestcep.densities.guide import Guide
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.response import Response
from nestcep.planets.signals import Window, claim
from nestcep.planets.spare import Spare

Refit = Callable[[np.ndarray, np.ndarray, np.random.Generator, float], "PlanetGuide"]
# A density of some columns of z.
Factor = tuple[np.ndarray, Guide | Spare]


class Layout:
    """Which columns of z hold what. The exchangeable planets come last."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.ndim = likelihood, likelihood.ndim
        self.count = sum(planet.exchangeable for planet in likelihood.planets)
        self.first = self.ndim - 5 * self.count

    def blocks(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.first :].reshape(len(z), self.count, 5)

    def frequencies_and_strengths(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = self.blocks(z)
        return 1 / self.likelihood.planets[-1].period.from_normal(blocks[:, :, 0], {}), np.square(
            blocks[:, :, 1:3]
        ).sum(axis=2)

    def arrange(self, z: np.ndarray, windows: list[Window]) -> tuple[np.ndarray, np.ndarray]:
        """Which points have a planet for each window, and the points with those planets moved to the front."""
        if not windows:
            return np.ones(len(z), bool), z
        frequencies, strengths = self.frequencies_and_strengths(z)
        free, rank = np.ones(frequencies.shape, bool), np.full(frequencies.shape, len(windows))
        filled = np.ones(len(z), bool)
        for slot, window in enumerate(windows):
            planets = claim(window, frequencies, strengths, free)
            rank[np.flatnonzero(planets >= 0), planets[planets >= 0]] = slot
            filled &= planets >= 0
        blocks = np.take_along_axis(self.blocks(z), np.argsort(rank, axis=1, kind="stable")[:, :, None], axis=1)
        return filled, np.hstack([z[:, : self.first], blocks.reshape(len(z), 5 * self.count)])


@dataclass(frozen=True)
class Arrangement:
    """Independent `factors`, before the `responses` tie them together, the loosest first. `mass` sets its share."""

    mass: float
    windows: list[Window]
    factors: list[Factor]
    responses: tuple[Response, ...] = ()

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z, first = np.empty((len(cube), sum(len(columns) for columns, _ in self.factors))), 0
        for columns, density in self.factors:
            z[:, columns] = density.transform(cube[:, first : (first := first + density.cube_size)])
        for response in self.responses:
            z[:, response.columns] += response.shift(z)
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        untied = untie(z, self.responses)
        return np.sum([density.log_density(untied[:, columns]) for columns, density in self.factors], axis=0)


def untie(z: np.ndarray, responses: Sequence[Response]) -> np.ndarray:
    untied = z.copy()
    for response in responses:
        untied[:, response.columns] -= response.shift(z)
    return untied


class PlanetGuide(Density):
    """A mixture of arrangements."""

    appetite = 6

    def __init__(self, layout: Layout, arrangements: list[Arrangement], again: Refit) -> None:
        self.layout, self.arrangements, self._again = layout, arrangements, again
        masses = np.array([arrangement.mass for arrangement in arrangements])
        self.shares = masses / masses.sum()
        self.cube_size = 1 + max(sum(density.cube_size for _, density in a.factors) for a in arrangements)

    def refit(
        self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int
    ) -> "PlanetGuide":
        return self._again(z, weights, rng, spread)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z, picks = (
            np.empty((len(cube), self.layout.ndim)),
            np.searchsorted(np.cumsum(self.shares[:-1]), cube[:, -1]),
        )
        for index, arrangement in enumerate(self.arrangements):
            if len(rows := np.flatnonzero(picks == index)):
                drawn = arrangement.transform(cube[rows])
                filled, arranged = self.layout.arrange(drawn, arrangement.windows)
                z[rows] = np.where((filled & (arranged == drawn).all(axis=1))[:, None], drawn, DISCARDED)
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        log_q, count = np.full(len(z), -np.inf), self.layout.count
        for share, arrangement in zip(self.shares, self.arrangements, strict=True):
            filled, arranged = self.layout.arrange(z, arrangement.windows)
            if filled.any():
                log_share = np.log(share) + lgamma(count - len(arrangement.windows) + 1) - lgamma(count + 1)
                log_q[filled] = np.logaddexp(log_q[filled], log_share + arrangement.log_density(arranged[filled]))
        return log_q
