"""Fitting a Gaussian mixture to weighted points: expectation-maximisation, grown by splitting."""

from typing import NamedTuple

import numpy as np

from nestcep.densities.mixture import Mixture, shares
from nestcep.numerics.weights import LOG_2PI

MAX_COMPONENTS = 96
# What each free number must gain in ln L. Akaike's criterion has 1; repeated points call for more.
PENALTY = 1.3


class Fit(NamedTuple):
    """A mixture in whitened coordinates, its shares (k, n) of the points, and its log density (n,) at them."""

    mixture: Mixture
    shares: np.ndarray
    log_density: np.ndarray


class MixtureFitter:
    """Fits to points (n, ndim) with weights (n,) that sum to their effective number.

    Both steps of EM are one matrix product with the points' quadratic terms.
    """

    def __init__(
        self, points: np.ndarray, weights: np.ndarray, rng: np.random.Generator, most: int = MAX_COMPONENTS
    ) -> None:
        self.points, self.weights, self.rng = points, weights, rng
        self.count, self.ndim = weights.sum(), points.shape[1]
        self.centre = weights @ points / self.count
        centred = points - self.centre
        covariance = (centred.T * weights) @ centred / self.count
        # With too few points to span the space, lean on the diagonal.
        lean = 1e-12 if self.count > 2 * self.ndim else 0.5
        self.root = np.linalg.cholesky(covariance + np.diag(lean * np.diag(covariance) + 1e-24))
        self.white = centred @ np.linalg.inv(self.root).T
        self.pairs = np.triu_indices(self.ndim)
        rows = np.ascontiguousarray(self.white.T)
        self.terms = np.vstack([np.ones(len(points)), rows, *(rows[i] * rows[i:] for i in range(self.ndim))])
        self.cost = PENALTY * len(self.terms)
        self.fewest = self.ndim + 3
        self.most = int(np.clip(self.count / (4 * self.fewest), 1, most))

    def refit(self, earlier: Mixture | None) -> Mixture:
        """A quick fit, for a population that has changed little since the `earlier` one."""
        fits = [self._iterate(np.ones((1, len(self.points))), 1)]
        if earlier is not None and earlier.size > 1:
            fits.append(self._iterate(earlier.responsibilities(self.points)[0], 2))
        if self.most > 1:
            fits.append(self._seeded(round(np.exp(self.rng.uniform(np.log(2), np.log(self.most)))), 3))
        return self._unwhiten(self._grow(max(fits, key=self._score), 3).mixture)

    def fit(self, start: np.ndarray | None = None) -> tuple[Mixture, float]:
        """A thorough fit, and its penalised mean log density. `start` is an earlier fit's shares (k, n)."""
        fits = [self._iterate(np.ones((1, len(self.points))), 1)]
        if start is not None:
            fits.append(self._iterate(start, 4))
        fits += [self._seeded(size, 4) for size in (6, 32) if size <= self.most]
        best = max(fits, key=self._score)
        for _ in range(6 if self.most > 1 else 0):
            grown = self._grow(best, 6)
            if self._score(grown) - self._score(best) < 0.01 * self.count:
                break
            best = grown
        return self._unwhiten(best.mixture), self._score(best) / self.count - np.log(np.diag(self.root)).sum()

    def _score(self, fit: Fit) -> float:
        return float(self.weights @ fit.log_density - self.cost * fit.mixture.size)

    def _unwhiten(self, mixture: Mixture) -> Mixture:
        root = self.root
        covariances = root @ mixture.covariances @ root.T
        covariances += 1e-13 * covariances * np.eye(self.ndim)
        return Mixture(mixture.weights, self.centre + mixture.means @ root.T, covariances)

    def _iterate(self, share: np.ndarray, steps: int) -> Fit:
        for _ in range(steps):
            mixture = self._maximise(share)
            share, log_density = self._expect(mixture)
        return Fit(mixture, share, log_density)

    def _maximise(self, share: np.ndarray) -> Mixture:
        moments = (share * self.weights) @ self.terms.T
        moments = moments[moments[:, 0] >= min(self.fewest / 2 + 1, moments[:, 0].max())]
        counts, moments = moments[:, 0], moments / moments[:, :1]
        means = moments[:, 1 : 1 + self.ndim]
        covariances = np.empty((len(counts), self.ndim, self.ndim))
        first, second = self.pairs
        covariances[:, first, second] = covariances[:, second, first] = moments[:, 1 + self.ndim :]
        covariances -= means[:, :, None] * means[:, None, :]
        # Each component borrows from its own diagonal, and more if it is short of points, so it is never flat.
        borrowed = (0.3 + np.maximum(2 * self.fewest - counts, 0) / 2) / np.maximum(counts, 1)
        floor = 1e-11 * np.eye(self.ndim)
        covariances += borrowed[:, None, None] * covariances.clip(0) * np.eye(self.ndim)
        return Mixture(counts, means, covariances + floor * (1 + np.square(means).sum(axis=1))[:, None, None])

    def _expect(self, mixture: Mixture) -> tuple[np.ndarray, np.ndarray]:
        precisions = mixture.whiteners.transpose(0, 2, 1) @ mixture.whiteners
        linear = (precisions @ mixture.means[:, :, None])[:, :, 0]
        constant = mixture.log_heights - 0.5 * ((linear * mixture.means).sum(axis=1) + self.ndim * LOG_2PI)
        first, second = self.pairs
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1)
        return shares(np.column_stack([constant, linear, quadratic]) @ self.terms)

    def _seeded(self, size: int, steps: int) -> Fit:
        """From k-means++ seeds (Arthur & Vassilvitskii 2007), which find modes that no single split reveals."""
        rows = np.ascontiguousarray(self.points.T)
        nearest, labels = np.full(len(self.points), 1e6), np.zeros(len(self.points), int)
        for label, u in enumerate(self.rng.random(size)):
            odds = np.cumsum(self.weights * nearest)
            distances = np.square(rows - rows[:, [np.searchsorted(odds, u * odds[-1])]]).sum(axis=0)
            labels[distances < nearest] = label
            nearest = np.minimum(nearest, distances)
        return self._iterate(labels == np.arange(size)[:, None], steps)

    def _grow(self, fit: Fit, steps: int) -> Fit:
        """Split every large component, and keep the splits that pay for themselves."""
        counts = fit.shares @ self.weights
        parents = np.argsort(-counts)[: max(self.most - len(counts), 0)]
        parents = parents[counts[parents] > 4 * self.fewest]
        if not len(parents):
            return fit
        sides = self._sides(fit, parents)

        def split(chosen: np.ndarray, steps: int) -> Fit:
            share, halves = fit.shares.copy(), fit.shares[parents[chosen]] * sides[chosen]
            share[parents[chosen]] -= halves
            return self._iterate(np.vstack([share, halves]), steps)

        trial = split(np.ones(len(parents), bool), steps)
        paying = fit.shares[parents] @ (self.weights * (trial.log_density - fit.log_density)) > self.cost
        if paying.any() and not paying.all():
            trial = split(paying, steps)
        return max(fit, trial, key=self._score)

    def _sides(self, fit: Fit, parents: np.ndarray) -> np.ndarray:
        """Which half (parents, n) each point falls in: by radius if the tails are heavy, or else across
        the most bimodal of the parameters' axes and the long axis."""
        mixture, labels = fit.mixture, fit.shares.argmax(axis=0)
        long_axes = np.linalg.eigh(self.root @ mixture.covariances[parents] @ self.root.T)[1][:, :, -1]
        sides = np.zeros((len(parents), len(labels)), bool)
        for side, parent, long_axis in zip(sides, parents, long_axes, strict=True):
            members = np.flatnonzero(labels == parent)
            if len(members) < 4:
                continue
            weights = self.weights[members] / self.weights[members].sum()
            offsets = self.white - mixture.means[parent]
            radii = np.square(offsets[members] @ mixture.whiteners[parent].T).sum(axis=1)
            axes = np.vstack([self.root, long_axis @ self.root])
            along = offsets[members] @ axes.T
            squared = along * along
            variance = weights @ squared + 1e-60
            # Kurtosis less squared skewness is 3 for a Gaussian and 1 for two points.
            peakedness = weights @ (squared * squared) / variance**2 - (weights @ (squared * along)) ** 2 / variance**3
            peakedness[-1] -= 0.3
            if peakedness.min() > 2 and weights @ (radii - weights @ radii) ** 2 > 3 * self.ndim:
                side[members] = radii > np.median(radii)
            else:
                side[:] = offsets @ axes[peakedness.argmin()] > 0
        return sides
