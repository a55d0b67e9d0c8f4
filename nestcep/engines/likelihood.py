"""What an engine is given in a guided run: the likelihood L π / q on the guide's unit cube."""

import numpy as np

from nestcep.densities import Density
from nestcep.model import Target

# Stands for ln L = −inf, which ultranest refuses. Each such point gets its own value, so there is no plateau.
IMPOSSIBLE = -1e100


class GuidedLikelihood:
    """ln(L π / q) at points (n, size) of the cube. `full` weighs a collapsed model by its full likelihood."""

    def __init__(self, target: Target, guide: Density, rng: np.random.Generator, *, full: bool) -> None:
        self.target, self.guide, self.rng, self.full = target, guide, rng, full
        self.size = guide.cube_size

    def __call__(self, cube: np.ndarray) -> np.ndarray:
        z = self.guide.transform(cube)
        log_w = self.target.weigh(z, self.guide.log_density(z), self.rng, full=self.full).log_w
        return np.maximum(log_w, IMPOSSIBLE * (1 + cube[:, -1]))
