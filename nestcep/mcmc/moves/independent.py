"""A jump to a fresh draw from a density, which can cross from one mode to another."""

from dataclasses import dataclass, field

import numpy as np

from nestcep.densities import Density
from nestcep.mcmc.ensemble import Move, Proposed


@dataclass
class Independent(Move):
    """Redraws some `columns` from a `density` q of them. The Hastings ratio is q(old) / q(new) (Tierney 1994)."""

    density: Density
    columns: slice = field(default_factory=lambda: slice(None))

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        new = z.copy()
        new[:, self.columns] = self.density.sample(len(z), rng)
        return new, self.density.log_density(z[:, self.columns]) - self.density.log_density(new[:, self.columns])
