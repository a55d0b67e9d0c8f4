"""How some well-measured parameters move when looser planets do.

The guide draws the two sets apart, then shifts the first by this response to the second. The shift has unit
Jacobian, so it only has to be roughly right.
"""

import numpy as np

from nestcep.kepler import orbit_velocities
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.periodogram import Precision

BATCH = 512


def curve(likelihood: Likelihood, z: np.ndarray, planets: list[int]) -> np.ndarray:
    """Some planets' velocities at the rows, (n, rows)."""
    return orbit_velocities(likelihood.noise.time, likelihood.elements_at(z, planets))


class Response:
    """Of the `columns` of z to the `loose` planets, from equally weighted posterior points (n, ndim).

    Planets follow the linearised fit to the loose ones' curve c: δz = −(JᵀPJ + I)⁻¹ JᵀP c, with P the noise's
    `precision`. The noise follows the fall in χ² that c brings, by regression. `freed` is P with these planets
    integrated out.
    """

    def __init__(
        self, likelihood: Likelihood, precision: Precision, columns: np.ndarray, loose: list[int], z: np.ndarray
    ) -> None:
        self.likelihood, self.columns, self.loose, self.precision = likelihood, columns, loose, precision
        others = [i for i in range(len(likelihood.planets)) if i not in loose]
        centre, steps = np.median(z, axis=0), 0.3 * z[:, columns].std(axis=0) + 1e-12
        moves = steps[:, None] * np.eye(len(centre))[columns]
        jacobian = curve(likelihood, centre + moves, others) - curve(likelihood, centre - moves, others)
        jacobian /= 2 * steps[:, None]
        pulled, of_noise = precision.weigh(jacobian), columns < len(likelihood.noise.priors)
        normal = pulled @ jacobian.T + np.eye(len(columns))
        self.matrix = -np.linalg.solve(normal, pulled)
        absorbed = np.linalg.solve(np.linalg.cholesky(normal), pulled)[~of_noise]
        self.freed = Precision(precision.diagonal, np.hstack([precision.low_rank, absorbed.T]))
        self.left = precision.weigh(likelihood.noise.values - curve(likelihood, z, others).mean(axis=0))
        gains = self._gain(curve(likelihood, z, loose))
        self.limits, centred = (gains.min(), gains.max() + gains.std()), gains - gains.mean()
        self.slopes = of_noise * (centred @ z[:, columns]) / (centred @ centred + 1)

    def _gain(self, curves: np.ndarray) -> np.ndarray:
        diagonal, low_rank = self.precision
        return 2 * curves @ self.left - np.square(curves) @ diagonal + np.square(curves @ low_rank).sum(axis=1)

    def shift(self, z: np.ndarray) -> np.ndarray:
        """(n, len(columns)); it depends only on the loose planets."""
        shifts = np.empty((len(z), len(self.columns)))
        for first in range(0, len(z), BATCH):
            curves = curve(self.likelihood, z[first : first + BATCH], self.loose)
            shifts[first : first + BATCH] = curves @ self.matrix.T
            if self.slopes.any():
                shifts[first : first + BATCH] += np.outer(np.clip(self._gain(curves), *self.limits), self.slopes)
        return shifts
