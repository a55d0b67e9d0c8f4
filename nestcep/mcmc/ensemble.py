"""The one Metropolis-Hastings sampler. It advances many walkers at once, so each step is one batch of calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from nestcep.numerics.weights import log_standard_normal

# Proposed points (n, ndim), and ln[q(old | new) / q(new | old)] for each.
Proposed = tuple[np.ndarray, np.ndarray | float]


class Move(ABC):
    """A way to propose a new point for every walker."""

    @abstractmethod
    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        """From the walkers' points z (n, ndim), which it must not change."""

    def learn(self, accepted: np.ndarray) -> None:  # noqa: B027
        """Take note of which of the last proposals (n,) were accepted."""


def accepts(log_new: np.ndarray, log_old: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Which proposals pass, each with the probability min(1, new / old) (Metropolis et al. 1953)."""
    return log_new + rng.exponential(size=log_new.shape) > log_old


class Ensemble:
    """Walkers at `z` (n, ndim) with `log_l` (n,), which sample N(z; 0, I) Lᵝ where ln L is above a `floor`.

    `beta` is one number, or one for each walker. Tempering sets it, and nested sampling sets the floor.
    """

    def __init__(
        self,
        log_likelihood: Callable[[np.ndarray], np.ndarray],
        z: np.ndarray,
        rng: np.random.Generator,
        log_l: np.ndarray | None = None,
    ) -> None:
        self.log_likelihood, self.rng = log_likelihood, rng
        self.z, self.log_l = z.copy(), log_likelihood(z) if log_l is None else log_l.copy()
        self.beta: np.ndarray | float = 1.0
        self.floor = -np.inf

    def log_density(self, z: np.ndarray, log_l: np.ndarray) -> np.ndarray:
        possible = log_l > self.floor
        return np.where(possible, log_standard_normal(z) + self.beta * np.where(possible, log_l, 0), -np.inf)

    @property
    def log_p(self) -> np.ndarray:
        """ln of that density at each walker."""
        return self.log_density(self.z, self.log_l)

    def offer(self, z: np.ndarray, log_hastings: np.ndarray | float = 0.0) -> np.ndarray:
        """Accept or reject a new point for each walker (Hastings 1970). Returns which were accepted."""
        log_l = self.log_likelihood(z)
        accepted = accepts(self.log_density(z, log_l) + log_hastings, self.log_p, self.rng)
        np.copyto(self.z, z, where=accepted[:, None])
        np.copyto(self.log_l, log_l, where=accepted)
        return accepted

    def step(self, move: Move, times: int = 1) -> None:
        for _ in range(times):
            move.learn(self.offer(*move.propose(self.z, self.rng)))

    def take(self, rows: np.ndarray) -> None:
        """Go on with the walkers at these indices, which may repeat."""
        self.z, self.log_l = self.z[rows], self.log_l[rows]
