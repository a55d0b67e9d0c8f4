"""The density of a planet that no secure signal holds."""

from dataclasses import dataclass

import numpy as np

from nestcep.densities.guide import Guide
from nestcep.densities.mixture import shares
from nestcep.orbits.periodogram import Proposal

SHARES = np.array([0.65, 0.1, 0.25])


@dataclass(frozen=True)
class Spare:
    """Two periodograms, which know of every weak peak, blended with a fit to the planets seen so far."""

    sharp: Proposal
    broad: Proposal
    fitted: Guide
    cube_size = 11

    def transform(self, cube: np.ndarray) -> np.ndarray:
        edges, z = np.cumsum(SHARES) - SHARES, np.empty((len(cube), 5))
        picks = np.searchsorted(edges[1:], cube[:, -1])
        for index, periodogram in enumerate((self.sharp, self.broad)):
            picked = cube[picks == index]
            rows = ((picked[:, -1] - edges[index]) / SHARES[index] * periodogram.size).astype(int)
            z[picks == index] = periodogram.transform(picked, rows.clip(0, periodogram.size - 1))
        z[picks == 2] = self.fitted.transform(cube[picks == 2, :-1])
        return z

    def log_parts(self, z: np.ndarray) -> np.ndarray:
        """ln of each part's share of the density, (parts, n). The fit comes last."""
        parts = [
            np.log(share / periodogram.size) + periodogram.log_density(z, np.arange(periodogram.size)[:, None])
            for share, periodogram in zip(SHARES, (self.sharp, self.broad), strict=False)
        ]
        return np.vstack([*parts, np.log(SHARES[2]) + self.fitted.log_density(z)])

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return shares(self.log_parts(z))[1]
