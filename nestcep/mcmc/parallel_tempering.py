"""Parallel-tempered MCMC on a ladder that adapts, with many independent chains advanced together."""

from dataclasses import dataclass

import numpy as np

from nestcep.mcmc.ensemble import Ensemble, accepts
from nestcep.mcmc.moves.crank_nicolson import GroupedCrankNicolson
from nestcep.mcmc.moves.differential import DifferentialEvolution
from nestcep.mcmc.population import draw_possible
from nestcep.model import Model, Target, as_target

TUNING_ROUNDS = 6
# The swap rejection rate between neighbouring rungs that the ladder aims for.
REJECTION = 0.25
FIRST_RUNGS, FEWEST_RUNGS, MAX_RUNGS = 12, 8, 300
# A tuning round archives about so many of each chain's states, and so many draws measure where L > 0.
ARCHIVED, PRIOR_DRAWS = 12, 20_000


@dataclass(frozen=True)
class TemperedChains:
    """ln L (steps, temperatures, chains) at `betas`, which rise from 0 to 1.

    The chains keep to where L > 0. `log_possible` is ln of that region's share of the prior.
    """

    betas: np.ndarray
    log_l: np.ndarray
    log_possible: float
    log_possible_err: float


class _Ladder(Ensemble):
    """The walkers are the chains of each rung in turn. Proposals come from an `archive` (rungs, m, ndim) of earlier
    states, which is frozen during a run, so the chains do not interact."""

    def __init__(self, start: Ensemble, chains: int) -> None:
        rows = np.arange(chains) % len(start.z)
        self.betas = np.append(0, np.geomspace(min(0.3 / (start.log_l[rows].std() + 1e-9), 0.1), 1, FIRST_RUNGS))
        rows, self.chains = np.tile(rows, len(self.betas)), chains
        super().__init__(start.log_likelihood, start.z[rows], start.rng, start.log_l[rows])
        self.archive, self.steps = self._by_rung(self.z).copy(), np.full(len(self.betas), 0.5)

    def _by_rung(self, array: np.ndarray) -> np.ndarray:
        return array.reshape(-1, self.chains, *array.shape[1:])

    def run(self, steps: int, *, tune: bool) -> np.ndarray:
        """ln L (steps, rungs, chains) after each step. A run that is to `tune` renews the archive."""
        moves = GroupedCrankNicolson(self.archive, self.steps, tune=tune), DifferentialEvolution(self.archive)
        self.beta, states = np.repeat(self.betas, self.chains), []
        history = np.empty((steps, len(self.betas), self.chains))
        for step in range(steps):
            self.step(moves[step % 2])
            for parity in 0, 1:
                self._swap(parity)
            history[step] = self._by_rung(self.log_l)
            if tune and step >= steps // 2 and step % max(steps // (2 * ARCHIVED), 1) == 0:
                states.append(self._by_rung(self.z).copy())
        if tune:
            self.archive = np.concatenate(states, axis=1)
        return history

    def _swap(self, parity: int) -> None:
        """Try to exchange the states of each even, or each odd, rung with the next (Geyer 1991)."""
        log_odds = -(np.diff(self.betas)[:, None] * np.diff(self._by_rung(self.log_l), axis=0))[parity::2]
        pairs, chains = np.nonzero(accepts(log_odds, 0.0, self.rng))
        hot = (2 * pairs + parity) * self.chains + chains
        for array in self.z, self.log_l:
            array[hot], array[hot + self.chains] = array[hot + self.chains], array[hot]

    def respace(self, history: np.ndarray) -> None:
        """Place as many rungs as make swaps equally likely to fail, at the aimed rate (Syed et al. 2022)."""
        log_odds = -np.diff(self.betas)[:, None] * np.diff(history, axis=1)
        rejections = np.clip(1 - np.exp(np.minimum(log_odds, 0)).mean(axis=(0, 2)), 1e-3, 0.95)
        barrier = np.append(0, np.cumsum(rejections / np.sqrt(1 - rejections**2)))
        levels = np.linspace(0, barrier[-1], int(np.clip(barrier[-1] / REJECTION + 1, FEWEST_RUNGS, MAX_RUNGS)))
        shift = self.betas[1]
        betas = np.exp(np.interp(levels, barrier, np.log(self.betas + shift))) - shift
        nearest = np.rint(np.interp(levels, barrier, np.arange(len(barrier)))).astype(int)
        self.betas = np.concatenate([[0], betas[1:-1], [1]])
        self.take(self._by_rung(np.arange(len(self.z)))[nearest].ravel())
        self.archive, self.steps = self.archive[nearest], self.steps[nearest]


def parallel_tempering(
    model: Model | Target, *, chains: int = 32, steps: int | None = None, seed: int | np.random.Generator | None = None
) -> TemperedChains:
    """Run from the prior: tuning rounds that double in length, a burn-in, then `steps` (by default 300 + 30 ndim)."""
    target, rng = as_target(model), np.random.default_rng(seed)
    steps = steps or 300 + 30 * target.ndim
    start, log_possible = draw_possible(target, PRIOR_DRAWS, rng)
    ladder = _Ladder(start, chains)
    for length in np.geomspace(steps / 16, steps / 2, TUNING_ROUNDS).astype(int) + 10:
        ladder.respace(ladder.run(length, tune=True)[length // 2 :])
    ladder.run(steps // 4 + 10, tune=True)
    error = float(np.sqrt(-np.expm1(log_possible) / len(start.z)))
    return TemperedChains(ladder.betas, ladder.run(steps, tune=False), log_possible, error)
