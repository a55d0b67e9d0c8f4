"""The guide of a model with a companion.

A clear orbit is one peak, which a mixture over all the parameters fits. Without one, the posterior is spread over every
weak peak of the periodogram, far more than such a mixture can afford. So the periodogram is mixed in.
"""

from dataclasses import dataclass, replace

import numpy as np

from nestcep.densities.density import Density
from nestcep.densities.guide import Guide
from nestcep.densities.mixture import shares
from nestcep.orbits.periodogram import Proposal

# The orbit's parameters are the last of z.
ORBIT_SIZE = 5
LEAST_SHARE = 0.1


@dataclass(frozen=True)
class BinaryGuide(Density):
    """A `share` of the draws takes the orbit from a periodogram and the `rest` apart; the others are `joint`."""

    joint: Guide
    rest: Guide
    orbit: Proposal
    share: float = 0.5

    @property
    def cube_size(self) -> int:  # type: ignore[override]
        return self.rest.cube_size + self.orbit.cube_size + 1

    def transform(self, cube: np.ndarray) -> np.ndarray:
        apart, z = cube[:, -1] < self.share, np.empty((len(cube), self.joint.mixture.ndim))
        z[~apart] = self.joint.transform(cube[~apart, : self.joint.cube_size])
        z[apart, :-ORBIT_SIZE] = self.rest.transform(cube[apart, : self.rest.cube_size])
        z[apart, -ORBIT_SIZE:] = self.orbit.transform(cube[apart, self.rest.cube_size :], np.zeros(apart.sum(), int))
        return z

    def _log_parts(self, z: np.ndarray) -> np.ndarray:
        """ln of the density apart and of the joint one, each times its share, (2, n)."""
        orbit = self.orbit.log_density(z[:, -ORBIT_SIZE:], np.zeros(len(z), int))[0]
        parts = self.rest.log_density(z[:, :-ORBIT_SIZE]) + orbit, self.joint.log_density(z)
        return np.log([[self.share], [1 - self.share]]) + parts

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return shares(self._log_parts(z))[1]

    def refit(
        self, z: np.ndarray, weights: np.ndarray, rng: np.random.Generator, spread: float, step: int
    ) -> "BinaryGuide":
        """A new joint fit has few components, so the old one stays if it is better. The share follows by a step of
        expectation-maximisation."""
        rest = self.rest.refit(z[:, :-ORBIT_SIZE], weights, rng, spread, step)
        joints = self.joint.refit(z, weights, rng, spread, step), replace(self.joint, spread=spread)
        options = [replace(self, joint=joint, rest=rest) for joint in joints]
        parts, best = max(((shares(o._log_parts(z)), o) for o in options), key=lambda pair: pair[0][1] @ weights)
        return replace(best, share=float(np.clip(parts[0][0] @ weights, LEAST_SHARE, 1 - LEAST_SHARE)))
