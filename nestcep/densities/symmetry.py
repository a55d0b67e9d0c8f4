"""Guides that have a posterior's symmetry exactly, so that they need to be fitted to only one of its copies."""

from dataclasses import dataclass, replace
from math import lgamma

import numpy as np

from nestcep.densities.density import DISCARDED, Density, WeightedPoints
from nestcep.densities.mixture import Mixture


@dataclass(frozen=True)
class Labels:
    """Components that can be relabelled at will. Each row of `columns` (components, size) is one component's
    coordinates. The components are put in order by their coordinates' projection on `key` (size,)."""

    columns: np.ndarray
    key: np.ndarray


@dataclass(frozen=True)
class Symmetry:
    """The group that permutes the components of each of the `labels`, and changes the sign of any `mirrored` column.

    Each such map leaves the prior N(0, I) as it is. To *fold* a point is to take it to its one copy in which the
    mirrored columns are positive and the components are in order.
    """

    labels: tuple[Labels, ...] = ()
    mirrored: tuple[int, ...] = ()

    @property
    def log_copies(self) -> float:
        """ln of the number of maps in the group."""
        return sum(lgamma(len(labels.columns) + 1) for labels in self.labels) + len(self.mirrored) * float(np.log(2))

    @property
    def cube_size(self) -> int:
        """How many uniform numbers pick a map."""
        return sum(len(labels.columns) for labels in self.labels) + len(self.mirrored)

    def _folding(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each point, the signs (n, ndim) and then the order of columns (n, ndim) that fold it."""
        signs, order = np.ones(z.shape), np.tile(np.arange(z.shape[1]), (len(z), 1))
        signs[:, self.mirrored] = np.where(z[:, self.mirrored] < 0, -1, 1)
        for labels in self.labels:
            ranks = np.argsort((signs * z)[:, labels.columns] @ labels.key, axis=1, kind="stable")
            order[:, labels.columns] = labels.columns[ranks]
        return signs, order

    def fold(self, z: np.ndarray) -> np.ndarray:
        if not self.cube_size:
            return z
        signs, order = self._folding(z)
        return np.take_along_axis(signs * z, order, axis=1)

    def fold_mixture(self, mixture: Mixture) -> Mixture:
        """Each component, moved by the map that folds its mean."""
        signs, orders = self._folding(mixture.means)
        signed = mixture.covariances * signs[:, :, None] * signs[:, None, :]
        covariances = np.array([matrix[np.ix_(order, order)] for matrix, order in zip(signed, orders, strict=True)])
        return Mixture(mixture.weights, self.fold(mixture.means), covariances)

    def unfold(self, z: np.ndarray, cube: np.ndarray) -> np.ndarray:
        """A copy of each point, picked by the uniform numbers `cube` (n, cube_size)."""
        z, first = z.copy(), len(self.mirrored)
        z[:, self.mirrored] *= np.where(cube[:, :first] < 0.5, -1, 1)
        for labels in self.labels:
            ranks = np.argsort(cube[:, first : (first := first + len(labels.columns))], axis=1)
            z[:, labels.columns] = np.take_along_axis(z[:, labels.columns], ranks[:, :, None], axis=1)
        return z


@dataclass(frozen=True)
class Symmetrised(Density):
    """q(z) = `folded`(fold(z)) / copies. Draws of `folded` that are not themselves folded are discarded.

    This is a true density whether or not the likelihood has the symmetry, and its draws visit every copy. So a
    symmetry that holds only in part does not bias the weights.
    """

    folded: Density
    symmetry: Symmetry

    @property
    def cube_size(self) -> int:
        return self.folded.cube_size + self.symmetry.cube_size

    def transform(self, cube: np.ndarray) -> np.ndarray:
        z = self.folded.transform(cube[:, : self.folded.cube_size])
        kept = (self.symmetry.fold(z) == z).all(axis=1)
        return np.where(kept[:, None], self.symmetry.unfold(z, cube[:, self.folded.cube_size :]), DISCARDED)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return self.folded.log_density(self.symmetry.fold(z)) - self.symmetry.log_copies

    def refit(self, points: WeightedPoints) -> "Symmetrised":
        return replace(self, folded=self.folded.refit(replace(points, z=self.symmetry.fold(points.z))))
