"""Two ways to combine densities: a weighted sum of them, and a product over different coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nestcep.densities.density import Density, WeightedPoints
from nestcep.densities.mixture import shares

# In a refit no part's share falls below this, since the points lie only where earlier draws happened to fall.
LEAST_SHARE = 0.12
SHARING_STEPS = 5


@dataclass(frozen=True)
class Blend(Density):
    """q(z) = Σ shareₖ qₖ(z), for `parts` qₖ of the same coordinates and `shares` (parts,) that sum to one."""

    parts: Sequence[Density]
    shares: np.ndarray

    @staticmethod
    def evenly(*parts: Density) -> Density:
        return parts[0] if len(parts) == 1 else Blend(parts, np.full(len(parts), 1 / len(parts)))

    @property
    def cube_size(self) -> int:
        """The last coordinate picks the part."""
        return max(part.cube_size for part in self.parts) + 1

    def transform(self, cube: np.ndarray) -> np.ndarray:
        picks = np.searchsorted(np.cumsum(self.shares[:-1]), cube[:, -1])
        members = [(np.flatnonzero(picks == index), part) for index, part in enumerate(self.parts)]
        drawn = [(rows, q.transform(cube[rows, : q.cube_size])) for rows, q in members if len(rows)]
        z = np.empty((len(cube), drawn[0][1].shape[1]))
        for rows, points in drawn:
            z[rows] = points
        return z

    def log_parts(self, z: np.ndarray) -> np.ndarray:
        """ln(shareₖ qₖ), (parts, n)."""
        return np.log(self.shares)[:, None] + [part.log_density(z) for part in self.parts]

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return shares(self.log_parts(z))[1]

    def refit(self, points: WeightedPoints) -> Density:
        """Each part is refitted, and the shares follow by expectation-maximisation."""
        parts = [part.refit(points) for part in self.parts]
        log_q, share = np.array([part.log_density(points.z) for part in parts]), self.shares
        for _ in range(SHARING_STEPS):
            share = np.maximum(shares(np.log(share)[:, None] + log_q)[0] @ points.weights, LEAST_SHARE)
        return Blend(parts, share / share.sum())


@dataclass(frozen=True)
class Product(Density):
    """q(z) = Π qₖ(z[columnsₖ]). Each of the `factors` is (columns, density), and each column is in exactly one."""

    factors: Sequence[tuple[np.ndarray, Density]]

    @property
    def cube_size(self) -> int:
        return sum(density.cube_size for _, density in self.factors)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z, first = np.empty((len(cube), sum(len(columns) for columns, _ in self.factors))), 0
        for columns, density in self.factors:
            z[:, columns] = density.transform(cube[:, first : first + density.cube_size])
            first += density.cube_size
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return np.sum([density.log_density(z[:, columns]) for columns, density in self.factors], axis=0)

    def refit(self, points: WeightedPoints) -> "Product":
        return Product([(columns, q.refit(replace(points, z=points.z[:, columns]))) for columns, q in self.factors])
