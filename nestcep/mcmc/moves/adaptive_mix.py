"""A mix of three moves for a population that has just been resampled, in proportion to how far each takes it."""

import numpy as np

from nestcep.densities import Mixture
from nestcep.mcmc.ensemble import Move, Proposed
from nestcep.mcmc.moves.crank_nicolson import ACCEPTANCE, slide
from nestcep.mcmc.moves.differential import DifferentialEvolution

JUMP, SLIDE, DIFFERENCE = range(3)
# No kind of move is tried less often than this, so that it can show when it has become of use.
LEAST_ODDS = 0.08


class AdaptiveMix(Move):
    """Each walker jumps to a new draw from a mixture, slides within its own component, or makes a differential step.

    The Hastings ratio includes the ratio of b(z) = Σ boostₖ shareₖ(z) over the mixture's components, so the walkers
    sample the ensemble's density times b. `log_boost` (n,) is ln b at each walker, and `forgotten` (n,) is about how
    much of its memory of its start each has lost.
    """

    def __init__(self) -> None:
        self.odds, self.step = np.array([0.6, 0.25, 0.15]), 0.5
        self.tried, self.gained = np.zeros((2, 3))

    def begin(self, z: np.ndarray, mixture: Mixture, boosts: np.ndarray) -> None:
        """Start a stage with walkers at z. The last stage sets the odds of each kind of move."""
        if self.tried.any():
            merit = (self.gained / np.maximum(self.tried, 1)) ** 2 + 1e-12
            self.odds = LEAST_ODDS + (1 - 3 * LEAST_ODDS) * merit / merit.sum()
        self.mixture, self.boosts, self.forgotten = mixture, boosts, np.zeros(len(z))
        self.tried, self.gained = np.zeros((2, 3))
        # These are kept from step to step, since they cost more than a cheap likelihood does.
        self.share, self.log_q, self.log_boost = self._weigh(z)

    def _weigh(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        share, log_q = self.mixture.responsibilities(z)
        return share, log_q, np.log(self.boosts @ share)

    def propose(self, z: np.ndarray, rng: np.random.Generator) -> Proposed:
        self.kinds = np.searchsorted(np.cumsum(self.odds[:-1]), rng.random(len(z)))
        self.lengths, differing = np.where(self.kinds == JUMP, 1, self.step), self.kinds == DIFFERENCE
        new = slide(self.mixture, z, self.share, self.lengths, rng)
        evolution = DifferentialEvolution(z[None])
        new[differing] = evolution.propose(z[differing], rng)[0]
        # Two donors that are copies of one walker give no step at all.
        self.lengths[differing] = np.where(new[differing, 0] != z[differing, 0], evolution.lengths, 0)
        _, log_q, log_boost = self.proposed = self._weigh(new)
        return new, log_boost - self.log_boost + np.where(differing, 0, self.log_q - log_q)

    def learn(self, accepted: np.ndarray) -> None:
        for kept, proposed in zip((self.share, self.log_q, self.log_boost), self.proposed, strict=True):
            np.copyto(kept, proposed, where=accepted)
        gains, slid = np.where(accepted, self.lengths**2, 0), accepted[self.kinds == SLIDE]
        self.forgotten += gains
        self.tried += np.bincount(self.kinds, minlength=3)
        self.gained += np.bincount(self.kinds, gains, minlength=3)
        excess = (slid.sum() - ACCEPTANCE * len(slid)) / (len(slid) + 5)
        self.step = float(np.clip(self.step * np.exp(excess), 0.01, 0.999))
