"""How some well-measured parameters move when looser planets do.

The guide draws the two sets apart, then shifts the first by this response to the second. The shift has unit
Jacobian, so it only has to be roughly right.
"""

import numpy as np

from nestcep.model import Precision
from nestcep.orbits import orbit_velocities
from nestcep.planets.model.likelihood import Likelihood

BATCH = 256


class Response:
    """Of the `columns` of z to the `loose` planets, from equally weighted posterior points (n, ndim).

    Planets follow the linearised fit to the loose ones' curve c: δz = −(JᵀPJ + I)⁻¹ JᵀP c, with P the noise's
    `precision`. The noise follows the fall in χ² that c brings, by regression. `freed` is P with these planets
    integrated out.
    """

    def __init__(
        self, likelihood: Likelihood, precision: Precision, columns: np.ndarray, loose: list[int], z: np.ndarray
    ) -> None:
        self.likelihood, self.columns, self.loose = likelihood, columns, loose
        others = [i for i in range(len(likelihood.orbits)) if i not in loose]

        def residuals(z: np.ndarray) -> np.ndarray:
            return likelihood.residuals(likelihood.elements_at(z, others))

        centre, steps = np.median(z, axis=0), 0.3 * z[:, columns].std(axis=0) + 1e-12
        moves = steps[:, None] * np.eye(len(centre))[columns]
        jacobian = residuals(centre - moves) - residuals(centre + moves)
        jacobian /= 2 * steps[:, None]
        pulled, of_noise = precision.weigh(jacobian), columns < likelihood.noise_size
        normal = pulled @ jacobian.T + np.eye(len(columns))
        self.freed = precision.freed(jacobian[~of_noise])
        left = precision.weigh(residuals(z).mean(axis=0))
        # All that is linear in c, for one matrix product: the shift, the pull of what is left, and P's low rank.
        self.matrix = np.column_stack([-np.linalg.solve(normal, pulled).T, left, precision.low_rank])
        self.diagonal = precision.diagonal
        gains = self._follow(z)[1]
        self.limits, centred = (gains.min(), gains.max() + gains.std()), gains - gains.mean()
        self.slopes = np.where(of_noise, centred @ z[:, columns] / (centred @ centred + 1), 0)

    def _follow(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The planets' shifts, and the fall in χ²."""
        elements, size = self.likelihood.elements_at(z, self.loose), len(self.columns)
        products, squares = np.empty((len(z), self.matrix.shape[1])), np.empty(len(z))
        for first in range(0, len(z), BATCH):
            curves = orbit_velocities(self.likelihood.time, elements[part := slice(first, first + BATCH)], rough=True)
            products[part] = curves @ self.matrix
            squares[part] = np.square(curves, out=curves) @ self.diagonal
        return products[:, :size], 2 * products[:, size] - squares + np.square(products[:, size + 1 :]).sum(axis=1)

    def shift(self, z: np.ndarray) -> np.ndarray:
        """(n, len(columns)); it depends only on the loose planets."""
        shifts, gains = self._follow(z)
        return shifts + np.outer(np.clip(gains, *self.limits), self.slopes)
