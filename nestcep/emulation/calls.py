"""The calls that were made in one region, and the coordinates in which they are fitted."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from nestcep.model import Model

# A prior is bounded if, at both ends, its parameter moves under this share as far from |z| = 5 to 7 as from 3 to 5.
LEVELLING_OFF = 0.01


def depth_of_bulk(ndim: int) -> float:
    """How far below its peak the ln density of nearly all of a Gaussian's draws lies."""
    return float(ndim / 2 + 3 * np.sqrt(ndim / 2) + 1)


def fewest_high(ndim: int) -> int:
    """So many calls are needed to show a region's shape."""
    return 2 * ndim + 8


@dataclass(frozen=True)
class Coordinates:
    """Those in which ln L is likely to be nearest a quadratic: Φ(z) for a `bounded` prior, and else z itself.

    For a uniform or normal prior that is the parameter, and for a log-uniform or log-normal one it is its logarithm.
    """

    bounded: np.ndarray
    periodic: list[int]

    @classmethod
    def of(cls, model: Model) -> "Coordinates":
        with np.errstate(all="ignore"):
            ends = [np.diag(model.prior.from_normal(z * np.eye(model.ndim))) for z in (-7, -5, -3, 7, 5, 3)]
            moves = np.abs(np.diff(np.reshape(ends, (2, 3, -1)), axis=1))
        bounded = (moves[:, 0] <= LEVELLING_OFF * moves[:, 1]).all(axis=0)
        return cls(bounded | np.isin(np.arange(model.ndim), model.periodic), list(model.periodic))

    def __call__(self, z: np.ndarray, about: np.ndarray) -> np.ndarray:
        """At points z (n, ndim), measured from the point `about`. A periodic one has its seam opposite to that."""
        x = np.where(self.bounded, ndtr(z) - ndtr(about), z - about)
        x[:, self.periodic] = (x[:, self.periodic] + 0.5) % 1 - 0.5
        return x


@dataclass(frozen=True)
class Calls:
    """Points `z` (n, ndim) in the order of their calls, with their `log_l` (n,)."""

    coordinates: Coordinates
    z: np.ndarray
    log_l: np.ndarray

    def adding(self, z: np.ndarray, log_l: np.ndarray) -> "Calls":
        return Calls(self.coordinates, np.vstack([self.z, z]), np.append(self.log_l, log_l))

    def depths(self, beta: float) -> np.ndarray:
        """How far (n,) each call lies below the best, in ln of π Lᵝ as a density of the coordinates."""
        heights = beta * self.log_l - np.square(self.z[:, ~self.coordinates.bounded]).sum(axis=1) / 2
        return heights.max() - heights

    def high(self, beta: float) -> np.ndarray:
        """The rows of the calls that lie in the bulk of π Lᵝ, or else of the best few. The best comes first."""
        depths, ndim = self.depths(beta), self.z.shape[1]
        count = max(np.sum(depths < depth_of_bulk(ndim)), min(fewest_high(ndim), np.isfinite(depths).sum()))
        return np.argsort(depths)[:count]
