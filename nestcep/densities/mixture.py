"""A mixture of Gaussians."""

from collections.abc import Sequence

import numpy as np

from nestcep.numerics.weights import LOG_2PI

# Densities are worked out in blocks of about this many numbers, which stay in the cache.
BLOCK = 100_000
# The weight that is spread evenly over the components of a guide.
EVEN_SHARE = 0.1
# An envelope's draws are wasted between separate modes, so its weight is modest. It is wider than the mixture by
# 1 + ENVELOPE_INFLATION / √ndim, to cover a skewed tail.
ENVELOPE_SHARE, ENVELOPE_INFLATION = 0.2, 1.5


class Mixture:
    """Σₖ wₖ N(μₖ, Cₖ), from weights (k,), means (k, ndim) and covariances (k, ndim, ndim)."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> None:
        self.weights, self.means, self.covariances = weights / weights.sum(), means, covariances
        self.size, self.ndim = means.shape
        self.roots = np.linalg.cholesky(covariances)
        self.whiteners = np.linalg.inv(self.roots)
        self.log_heights = np.log(self.weights) - np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)

    @classmethod
    def standard(cls, ndim: int) -> "Mixture":
        """N(0, I), which is the prior of z."""
        return cls(np.ones(1), np.zeros((1, ndim)), np.eye(ndim)[None])

    @classmethod
    def join(cls, parts: "Sequence[Mixture]", masses: np.ndarray) -> "Mixture":
        """The sum of some mixtures, in the proportions of their `masses`."""
        weights = np.concatenate([mass * part.weights for mass, part in zip(masses, parts, strict=True)])
        return cls(weights, np.vstack([part.means for part in parts]), np.vstack([part.covariances for part in parts]))

    def weighted(self, masses: np.ndarray) -> "Mixture":
        """These components with new `masses` (k,). Light ones get more than their due, in case it was underrated."""
        return Mixture(masses / masses.sum() + EVEN_SHARE / self.size, self.means, self.covariances)

    def marginal(self, columns: np.ndarray) -> "Mixture":
        return Mixture(self.weights, self.means[:, columns], self.covariances[:, columns[:, None], columns])

    def with_envelope(self) -> "Mixture":
        """With one more component, which has the mean and the shape of the whole.

        A fit puts narrow components on the few points that it has in a tail. The envelope fills the gaps between them.
        """
        if self.size == 1:
            return self
        offsets = self.means - (mean := self.weights @ self.means)
        covariance = np.tensordot(self.weights, self.covariances, 1) + (offsets.T * self.weights) @ offsets
        covariance *= (1 + ENVELOPE_INFLATION / np.sqrt(self.ndim)) ** 2 * (1 + 1e-10 * np.eye(self.ndim))
        envelope = Mixture(np.ones(1), mean[None], covariance[None])
        return Mixture.join([self, envelope], np.array([1 - ENVELOPE_SHARE, ENVELOPE_SHARE]))

    def squared_radii(self, x: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances (k, n) of points (n, ndim)."""
        radii = np.empty((self.size, len(x)))
        step = max(BLOCK // (self.size * self.ndim), 16)
        stacked, centres = self.whiteners.reshape(-1, self.ndim), self.whiteners @ self.means[:, :, None]
        for first in range(0, len(x), step):
            white = (stacked @ x[first : first + step].T).reshape(self.size, self.ndim, -1)
            white -= centres
            radii[:, first : first + step] = np.einsum("kdn,kdn->kn", white, white)
        return radii

    def responsibilities(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's share (k, n) of each point, and the log density (n,)."""
        return shares(self.log_heights[:, None] - 0.5 * (self.squared_radii(x) + self.ndim * LOG_2PI))

    def pick(self, u: np.ndarray) -> np.ndarray:
        """The components chosen by uniform numbers."""
        return np.searchsorted(np.cumsum(self.weights[:-1]), u)

    def offsets(self, components: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Standard normal `noise` (n, ndim), given the shape of each point's component."""
        if self.size > self.ndim**2:
            return np.einsum("nij,nj->ni", self.roots[components], noise)
        shaped = np.empty_like(noise)
        for index, root in enumerate(self.roots):
            members = components == index
            shaped[members] = noise[members] @ root.T
        return shaped


def shares(log_terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Terms (k, n), given as logarithms, as shares of their column's sum; and ln of that sum."""
    top = log_terms.max(axis=0)
    # Subnormal numbers are a hundred times slower, so tiny terms are cut off.
    terms = np.exp(np.maximum(log_terms - np.maximum(top, -1e300), -100))
    total = terms.sum(axis=0)
    return terms / total, top + np.log(total)
