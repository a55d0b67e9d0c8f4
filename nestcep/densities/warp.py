"""A change of coordinates that makes a posterior easier to fit with Gaussians."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import erf, erfinv, ndtr

from nestcep.densities.coupling import Coupling, fit_couplings
from nestcep.densities.density import DISCARDED
from nestcep.numerics.weights import quantile
from nestcep.priors import from_cube, to_cube

KNOTS = np.array([-2.7, -2.0, -1.4, -0.9, -0.45, 0, 0.45, 0.9, 1.4, 2.0, 2.7])


@dataclass(frozen=True)
class Warp:
    """z → y. First each periodic coordinate is turned by `turns` (in cycles), which moves its seam off the
    posterior. Then come the `couplings`. Last, if there are `knots` (ndim, k), a piecewise linear
    map takes them to `KNOTS`."""

    turns: dict[int, float] = field(default_factory=dict)
    couplings: tuple[Coupling, ...] = ()
    knots: np.ndarray | None = None

    @classmethod
    def unwrapping(cls, z: np.ndarray, weights: np.ndarray, periodic: tuple[int, ...]) -> "Warp":
        """Puts each seam in the middle of the emptiest part of the circle."""
        turns = {}
        for column in periodic:
            u = quantile(to_cube(z[:, column]), weights, (np.arange(200) + 0.5) / 200)
            gaps = np.diff(u, append=u[0] + 1)
            turns[column] = float(-u[gaps.argmax()] - gaps.max() / 2) % 1
        return cls(turns)

    def gaussianising(self, z: np.ndarray, weights: np.ndarray) -> "Warp":
        """This warp's turns, then couplings and knots that bring the points close to a standard normal."""
        couplings, y = fit_couplings(self._turn(z, 1)[0], weights)
        knots = np.array([quantile(column, weights, ndtr(KNOTS)) for column in y.T])
        # Repeated points would give a stretch of no width.
        return Warp(self.turns, couplings, knots + (1e-3 * np.ptp(knots, axis=1, keepdims=True) + 1e-12) * KNOTS)

    def forward(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y, and ln |dy/dz|."""
        y, log_jacobian = self._turn(z, 1)
        for coupling in self.couplings:
            log_jacobian += coupling.forward(y)
        for column, knots in enumerate(() if self.knots is None else self.knots):
            y[:, column], log_slope = _piecewise_linear(y[:, column], knots, KNOTS)
            log_jacobian += log_slope
        return y, log_jacobian

    def backward(self, y: np.ndarray) -> np.ndarray:
        if self.knots is not None:
            y = np.column_stack([_piecewise_linear(x, KNOTS, to)[0] for x, to in zip(y.T, self.knots, strict=True)])
        y = y.copy()
        for coupling in reversed(self.couplings):
            coupling.backward(y)
        return self._turn(y, -1)[0]

    def _turn(self, z: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
        turned, log_jacobian = z.copy(), np.zeros(len(z))
        for column, turn in filter(lambda item: item[1], self.turns.items()):
            turned[:, column] = from_cube((ndtr(z[:, column]) + sign * turn) % 1)
            log_jacobian += 0.5 * (turned[:, column] ** 2 - z[:, column] ** 2)
        return turned, log_jacobian


def _piecewise_linear(x: np.ndarray, source: np.ndarray, to: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The map through the knots, continued in straight lines, and ln of its slope."""
    piece, slopes = np.searchsorted(source[1:-1], x), np.diff(to) / np.diff(source)
    return to[piece] + slopes[piece] * (x - source[piece]), np.log(slopes)[piece]


@dataclass(frozen=True)
class Unbending(Warp):
    """Takes some `columns` that have uniform priors back to their parameters, in units that match z at the middle.

    A thin ridge that is straight in the parameters is bent in z, often by far more than its width.
    """

    columns: tuple[int, ...] = ()

    def forward(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y, own = z.copy(), z[:, self.columns]
        y[:, self.columns] = np.sqrt(np.pi / 2) * erf(own / np.sqrt(2))
        return y, -0.5 * np.square(own).sum(axis=1)

    def backward(self, y: np.ndarray) -> np.ndarray:
        """A point outside the prior is discarded."""
        z, own = y.copy(), y[:, self.columns] / np.sqrt(np.pi / 2)
        z[:, self.columns] = np.where(np.abs(own) < 1, np.sqrt(2) * erfinv(own.clip(-1, 1)), DISCARDED)
        return z
