"""A weighted sum of densities."""

from dataclasses import dataclass

import numpy as np

from nestcep.densities.density import Density
from nestcep.densities.mixture import shares

# No part's share falls below this, since a refit sees only where earlier draws happened to fall.
LEAST_SHARE = 0.12
SHARING_STEPS = 5


@dataclass(frozen=True)
class Blend(Density):
    """q = Σ shareₖ qₖ, for `parts` that are densities of the same coordinates."""

    parts: tuple[Density, ...]
    shares: np.ndarray

    @classmethod
    def evenly(cls, *parts: Density) -> Density:
        return parts[0] if len(parts) == 1 else cls(parts, np.full(len(parts), 1 / len(parts)))

    @property
    def cube_size(self) -> int:  # type: ignore[override]
        """The last coordinate picks the part."""
        return max(part.cube_size for part in self.parts) + 1

    @property
    def appetite(self) -> int:  # type: ignore[override]
        return max(part.appetite for part in self.parts)

    def transform(self, cube: np.ndarray) -> np.ndarray:
        picks = np.searchsorted(np.cumsum(self.shares[:-1]), cube[:, -1])
        drawn = [part.transform(cube[picks == index, : part.cube_size]) for index, part in enumerate(self.parts)]
        z = np.empty((len(cube), drawn[0].shape[1]))
        z[np.argsort(picks, kind="stable")] = np.vstack(drawn)
        return z

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce([np.log(s) + q.log_density(z) for s, q in zip(self.shares, self.parts, strict=True)])

    def refit(self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int) -> "Blend":
        """Each part is refitted, and the shares follow by expectation-maximisation."""
        parts = tuple(part.refit(z, weights, rng, spread, step) for part in self.parts)
        log_parts, share = np.array([part.log_density(z) for part in parts]), self.shares
        for _ in range(SHARING_STEPS):
            share = np.maximum(shares(np.log(share)[:, None] + log_parts)[0] @ weights, LEAST_SHARE)
        return Blend(parts, share / share.sum())
