"""Preconditioned Crank-Nicolson steps (Cotter et al. 2013): x → μ + √(1 − s²) (x − μ) + s ξ, with ξ ~ N(0, C).

Such a step is reversible for N(μ, C), so it can be long in any dimension where the posterior is near that Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from nestcep.densities import Mixture
from nestcep.mcmc.ensemble import Move, Proposed

# A step's length s is tuned until this share of the proposals is accepted.
ACCEPTANCE = 0.3


def slide(mixture: Mixture, x: np.ndarray, share: np.ndarray, step: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Steps of length `step` (n,) from points x (n, ndim), which are reversible for the mixture.

    Each is within a component that is drawn by its `share` (k, n) of the point. A length of one gives a new draw.
    """
    u = rng.random(len(x))
    components = np.where(step == 1, mixture.pick(u), (np.cumsum(share[:-1], axis=0) < u).sum(axis=0))
    centres, noise = mixture.means[components], step[:, None] * rng.standard_normal(x.shape)
    return centres + np.sqrt(1 - step**2)[:, None] * (x - centres) + mixture.offsets(components, noise)


@dataclass
class CrankNicolson(Move):
    """Slides some `columns` within a `mixture` of them. Each walker's length is drawn from the `steps`."""

    mixture: Mixture
    columns: slice
    steps: tuple[float, ...] = (0.5, 0.9, 0.9, 1.0)

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        new, (share, log_q) = z.copy(), self.mixture.responsibilities(z[:, self.columns])
        new[:, self.columns] = slide(self.mixture, z[:, self.columns], share, rng.choice(self.steps, len(z)), rng)
        return new, log_q - self.mixture.responsibilities(new[:, self.columns])[1]


class GroupedCrankNicolson(Move):
    """For equal runs of walkers, each with the Gaussian of its own frozen `points` (groups, m, ndim).

    If it is to `tune`, it changes each group's length in `steps` (groups,) in place.
    """

    def __init__(self, points: np.ndarray, steps: np.ndarray, *, tune: bool) -> None:
        self.centres, self.steps, self.tune = points.mean(axis=1, keepdims=True), steps, tune
        covariances = (points - self.centres).transpose(0, 2, 1) @ (points - self.centres) / points.shape[1]
        self.roots = np.linalg.cholesky(covariances + (1e-6 * covariances + 1e-20) * np.eye(points.shape[2]))
        self.whiteners = np.linalg.inv(self.roots).transpose(0, 2, 1)

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        white = (z.reshape(len(self.steps), -1, z.shape[1]) - self.centres) @ self.whiteners
        step = self.steps[:, None, None]
        moved = np.sqrt(1 - step**2) * white + step * rng.standard_normal(white.shape)
        new = self.centres + moved @ self.roots.transpose(0, 2, 1)
        return new.reshape(z.shape), (moved**2 - white**2).sum(axis=2).ravel() / 2

    def learn(self, accepted: np.ndarray) -> None:
        if self.tune:
            rates = accepted.reshape(len(self.steps), -1).mean(axis=1)
            self.steps[:] = np.clip(self.steps * np.exp(rates - ACCEPTANCE), 1e-3, 1)
