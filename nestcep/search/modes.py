"""Newton's method from given starts, for a posterior that is known to be smooth."""

import numpy as np

from nestcep.densities import Mixture
from nestcep.model import Target
from nestcep.numerics.newton import Mode, climb
from nestcep.numerics.weights import normalise


def find_modes(target: Target, starts: np.ndarray) -> list[Mode]:
    """The distinct posterior modes that are reached from points z (k, ndim)."""
    modes: list[Mode] = []
    for start in starts:
        mode = climb(target.log_p, start)
        gaps = ((mode.z - other.z) @ np.linalg.solve(other.covariance, mode.z - other.z) for other in modes)
        if mode.log_p > -np.inf and all(gap > 1 for gap in gaps):
            modes.append(mode)
    return modes


def laplace_mixture(modes: list[Mode]) -> Mixture:
    """A Gaussian on each mode. None gets a tiny weight, since Laplace's masses are rough."""
    weights = normalise(np.array([mode.log_mass for mode in modes])) + 0.05
    return Mixture(weights, np.array([mode.z for mode in modes]), np.array([mode.covariance for mode in modes]))
