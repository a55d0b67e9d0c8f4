"""How some well-measured parameters move when looser planets do.

The guide draws the two sets apart, then shifts the first by this response to the second. The shift has unit
Jacobian, so it only has to be roughly right.
"""

import math

import numpy as np

from nestcep.numerics.compiled import compiled
from nestcep.orbits.periodogram import Precision
from nestcep.planets.likelihood import Likelihood

BATCH = 256


@compiled
def rough_velocities(time: np.ndarray, orbits: np.ndarray) -> np.ndarray:
    """`orbit_velocities` to about K e³, in single precision and a fifth of the time: tan E ≈ sin M / (cos M − e)."""
    single, one = np.float32, np.float32(1)
    velocities = np.zeros((len(orbits), len(time)), single)
    halves = np.empty(len(time), single)
    for point in range(len(orbits)):
        total = velocities[point]
        for period, amplitude, eccentricity, omega, anomaly in orbits[point]:
            e, frequency, start = single(min(eccentricity, 0.95)), 1 / period, anomaly / (2 * math.pi)
            root = math.sqrt(1 - e * e)
            along, across = single(amplitude * math.cos(omega) * root**2), single(amplitude * math.sin(omega) * root)
            for i in range(len(time)):
                cycles = time[i] * frequency + start
                halves[i] = math.pi * (cycles - np.rint(cycles))
            for i in range(len(time)):
                x, q = halves[i], halves[i] * halves[i]
                s = x * (one - q * (single(1 / 6) - q * (single(1 / 120) - q * single(1 / 5210))))
                c = one - q * (single(1 / 2) - q * (single(1 / 24) - q * single(1 / 752)))
                sin, cos = (s + s) * c, one - (s + s) * s - e
                total[i] += (along * cos - across * sin) / (np.sqrt(sin * sin + cos * cos) - e * cos)
    return velocities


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
        others = [i for i in range(len(likelihood.planets)) if i not in loose]

        def residuals(z: np.ndarray) -> np.ndarray:
            return likelihood.residuals(likelihood.elements_at(z, others))

        centre, steps = np.median(z, axis=0), 0.3 * z[:, columns].std(axis=0) + 1e-12
        moves = steps[:, None] * np.eye(len(centre))[columns]
        jacobian = residuals(centre - moves) - residuals(centre + moves)
        jacobian /= 2 * steps[:, None]
        pulled, of_noise = precision.weigh(jacobian), columns < len(likelihood.noise.priors)
        normal = pulled @ jacobian.T + np.eye(len(columns))
        self.freed = precision.freed(jacobian[~of_noise])
        left = precision.weigh(residuals(z).mean(axis=0))
        # All that is linear in c, for one matrix product: the shift, the pull of what is left, and P's low rank.
        self.matrix = np.column_stack([-np.linalg.solve(normal, pulled).T, left, precision.low_rank]).astype(np.float32)
        self.diagonal = precision.diagonal.astype(np.float32)
        gains = self._follow(z)[1]
        self.limits, centred = (gains.min(), gains.max() + gains.std()), gains - gains.mean()
        self.slopes = of_noise * (centred @ z[:, columns]) / (centred @ centred + 1)

    def _follow(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The planets' shifts, and the fall in χ²."""
        elements, size = self.likelihood.elements_at(z, self.loose), len(self.columns)
        products, squares = np.empty((len(z), self.matrix.shape[1])), np.empty(len(z))
        for first in range(0, len(z), BATCH):
            curves = rough_velocities(self.likelihood.noise.time, elements[part := slice(first, first + BATCH)])
            products[part] = curves @ self.matrix
            squares[part] = np.square(curves, out=curves) @ self.diagonal
        return products[:, :size], 2 * products[:, size] - squares + np.square(products[:, size + 1 :]).sum(axis=1)

    def shift(self, z: np.ndarray) -> np.ndarray:
        """(n, len(columns)); it depends only on the loose planets."""
        shifts, gains = self._follow(z)
        return shifts + np.outer(np.clip(gains, *self.limits), self.slopes)
