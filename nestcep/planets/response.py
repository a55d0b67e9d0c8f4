"""How the well-measured parameters move when the other planets do.

The guide draws the two sets apart, then shifts the first by this response to the second. The shift has unit
Jacobian, so it only has to be roughly right.
"""

import numpy as np

from nestcep.kepler import orbit_velocities
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.periodogram import Periodogram
from nestcep.weights import resample

SAMPLES = 1500


class Response:
    """For the `columns` of z, from posterior points (n, ndim) and their weights.

    Planets follow the linearised fit to the others' curve c: δz = −(JᵀPJ + I)⁻¹ JᵀP c, with P the noise's precision.
    The noise follows the fall in χ² that c brings, by regression.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        periodogram: Periodogram,
        columns: np.ndarray,
        z: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self.likelihood, self.columns = likelihood, columns
        self.diagonal, self.low_rank = periodogram.diagonal, periodogram.low_rank
        held = [i for i in range(len(likelihood.planets)) if likelihood.columns(i).start in columns]
        self.loose = [i for i in range(len(likelihood.planets)) if i not in held]
        z = z[resample(weights, SAMPLES, np.random.default_rng(0))]
        centre, steps = z.mean(axis=0), 0.3 * z[:, columns].std(axis=0) + 1e-12
        moves = steps[:, None] * np.eye(len(centre))[columns]
        jacobian = (self._curve(centre + moves, held) - self._curve(centre - moves, held)) / (2 * steps[:, None])
        pulled = self._weigh(jacobian)
        self.matrix = -np.linalg.solve(pulled @ jacobian.T + np.eye(len(columns)), pulled)
        self.left = self._weigh(likelihood.noise.values - self._curve(z, held).mean(axis=0))
        gains = self._gain(self._curve(z, self.loose))
        self.limits, centred = (gains.min(), gains.max() + gains.std()), gains - gains.mean()
        self.slopes = (columns < len(likelihood.noise.priors)) * (centred @ z[:, columns]) / (centred @ centred + 1)

    def _curve(self, z: np.ndarray, planets: list[int]) -> np.ndarray:
        elements = self.likelihood.elements(self.likelihood.prior.from_normal(z))[:, planets]
        return orbit_velocities(self.likelihood.noise.time, np.ascontiguousarray(elements))

    def _weigh(self, curves: np.ndarray) -> np.ndarray:
        return curves * self.diagonal - curves @ self.low_rank @ self.low_rank.T

    def _gain(self, curves: np.ndarray) -> np.ndarray:
        return 2 * curves @ self.left - np.einsum("ij,ij->i", self._weigh(curves), curves)

    def shift(self, z: np.ndarray) -> np.ndarray:
        """(n, ndim); it depends only on the columns that it leaves alone."""
        shifts = np.zeros_like(z)
        for first in range(0, len(z), 512):
            curves = self._curve(z[first : first + 512], self.loose)
            shifts[first : first + 512, self.columns] = (
                curves @ self.matrix.T + np.clip(self._gain(curves), *self.limits)[:, None] * self.slopes
            )
        return shifts
