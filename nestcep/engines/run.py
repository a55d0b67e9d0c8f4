"""The records of nested-sampling runs, the same for every engine."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class NestedRun:
    """Dead points in order of death, the last live points included.

    Attributes
    ----------
    points
        Parameters, (n, ndim).
    log_l, log_l_birth
        The engine's likelihood ln(L π / q) at each point, and the threshold above which the point was drawn, (n,).
    complete
        Whether the engine reached its stopping rule.
    """

    engine: str
    points: np.ndarray
    log_l: np.ndarray
    log_l_birth: np.ndarray
    complete: bool

    def __post_init__(self) -> None:
        for array in (self.points, self.log_l, self.log_l_birth):
            array.flags.writeable = False

    @cached_property
    def n_live(self) -> np.ndarray:
        """How many points were alive as each one died."""
        return np.searchsorted(np.sort(self.log_l_birth), self.log_l) - np.arange(len(self.log_l))

    @cached_property
    def log_volume(self) -> np.ndarray:
        """ln X left after each death. Shrinking by 1 − 1/n makes Z unbiased (Walter 2017)."""
        with np.errstate(divide="ignore"):
            return np.cumsum(np.log1p(-1 / self.n_live))

    @cached_property
    def log_w(self) -> np.ndarray:
        """ln(L ΔX) of each point."""
        return self.log_l + np.append(0, self.log_volume[:-1]) - np.log(self.n_live)


@dataclass(frozen=True)
class PlainRun:
    """A run from the prior: points z (n, ndim) with weights (n,), and ln Z and its error as the engine states them."""

    z: np.ndarray
    weights: np.ndarray
    log_z: float
    log_z_err: float
