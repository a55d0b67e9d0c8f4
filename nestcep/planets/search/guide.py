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

from nestcep.densities import DISCARDED, Blend, Density, Product, WeightedPoints
from nestcep.orbits import ORBIT_SIZE, Window, claim
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.search.response import Response

Refit = Callable[[WeightedPoints], "PlanetGuide"]


class Layout:
    """Which columns of z hold what. The exchangeable planets come last."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.ndim = likelihood, likelihood.ndim
        self.count = sum(planet.exchangeable for planet in likelihood.orbits)
        self.first = self.ndim - ORBIT_SIZE * self.count

    def blocks(self, z: np.ndarray) -> np.ndarray:
        return z[:, self.first :].reshape(len(z), self.count, ORBIT_SIZE)

    def frequencies_and_strengths(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blocks = self.blocks(z)
        periods = self.likelihood.orbits[-1].period.from_normal(blocks[:, :, 0], {})
        return 1 / periods, np.square(blocks[:, :, 1:3]).sum(axis=2)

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
        return filled, np.hstack([z[:, : self.first], blocks.reshape(len(z), ORBIT_SIZE * self.count)])


@dataclass(frozen=True)
class Arrangement(Density):
    """A `product` of independent parts, which the `responses` then tie together, the loosest first."""

    layout: Layout
    windows: list[Window]
    product: Product
    responses: tuple[Response, ...]

    @property
    def cube_size(self) -> int:
        return self.product.cube_size

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z = self.product.transform(cube)
        for response in self.responses:
            z[:, response.columns] += response.shift(z)
        filled, arranged = self.layout.arrange(z, self.windows)
        return np.where((filled & (arranged == z).all(axis=1))[:, None], z, DISCARDED)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        filled, arranged = self.layout.arrange(z, self.windows)
        log_q, count = np.full(len(z), -np.inf), self.layout.count
        if filled.any():
            log_q[filled] = self.product.log_density(untie(arranged[filled], self.responses))
        return log_q + lgamma(count - len(self.windows) + 1) - lgamma(count + 1)


def untie(z: np.ndarray, responses: Sequence[Response]) -> np.ndarray:
    untied = z.copy()
    for response in responses:
        untied[:, response.columns] -= response.shift(z)
    return untied


@dataclass(frozen=True)
class PlanetGuide(Blend):
    """A blend of arrangements and the prior. A refit finds the arrangements anew, by calling `again`."""

    again: Refit

    def refit(self, points: WeightedPoints) -> "PlanetGuide":
        return self.again(points)
