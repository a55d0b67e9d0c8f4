"""Parallel-tempered MCMC on a ladder that adapts, with many independent chains advanced together."""

from dataclasses import dataclass

import numpy as np

from nestcep.mcmc.population import draw_possible
from nestcep.model.model import Model
from nestcep.model.target import Target, as_target

TUNING_ROUNDS = 6
# The swap rejection rate between neighbouring rungs that the ladder aims for.
REJECTION = 0.25
MAX_RUNGS = 300


@dataclass(frozen=True)
class TemperedChains:
    """ln L (steps, temperatures, chains) at `betas`, which rise from 0 to 1.

    The chains keep to where L > 0. `log_possible` is ln of that region's share of the prior.
    """

    betas: np.ndarray
    log_l: np.ndarray
    log_possible: float
    log_possible_err: float


class _Ladder:
    """States z (temperatures, chains, ndim). Proposals come from `archive`, a frozen copy of earlier states, so
    the chains do not interact."""

    def __init__(self, target: Target, z: np.ndarray, log_l: np.ndarray, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.betas = np.append(0, np.geomspace(min(0.3 / (log_l.std() + 1e-9), 0.1), 1, 12))
        self.z, self.log_l = np.tile(z, (len(self.betas), 1, 1)), np.tile(log_l, (len(self.betas), 1))
        self.archive, self.slide = self.z.copy(), np.full(len(self.betas), 0.5)

    def run(self, steps: int, *, tune: bool) -> np.ndarray:
        """ln L after each step."""
        self.centres = self.archive.mean(axis=1, keepdims=True)
        offsets = self.archive - self.centres
        covariances = offsets.transpose(0, 2, 1) @ offsets / offsets.shape[1]
        self.roots = np.linalg.cholesky(covariances + (1e-6 * covariances + 1e-20) * np.eye(self.target.ndim))
        self.whiteners = np.linalg.inv(self.roots).transpose(0, 2, 1)
        history, states = np.empty((steps, *self.log_l.shape)), []
        for step in range(steps):
            if step % 2:
                self._accept(self._difference(), 0)
            else:
                rates = self._accept(*self._slide()).mean(axis=1)
                self.slide = np.clip(self.slide * np.exp(tune * (rates - 0.3)), 1e-3, 1)
            for parity in 0, 1:
                self._swap(parity)
            history[step] = self.log_l
            if tune and step >= steps // 2 and step % max(steps // 24, 1) == 0:
                states.append(self.z.copy())
        if tune:
            self.archive = np.concatenate(states, axis=1)
        return history

    def _slide(self) -> tuple[np.ndarray, np.ndarray]:
        """A Crank-Nicolson step about each rung's Gaussian, and ln of its Hastings ratio."""
        white, step = (self.z - self.centres) @ self.whiteners, self.slide[:, None, None]
        moved = np.sqrt(1 - step**2) * white + step * self.rng.standard_normal(white.shape)
        return self.centres + moved @ self.roots.transpose(0, 2, 1), (moved**2 - white**2).sum(axis=2) / 2

    def _difference(self) -> np.ndarray:
        """Differential evolution from the archive (ter Braak & Vrugt 2008), at a random scale."""
        first, second = self.rng.integers(self.archive.shape[1], size=(2, self.z.shape[1]))
        scale = np.minimum(np.exp(self.rng.uniform(-4, 1, self.log_l.shape)) * 1.7 / np.sqrt(self.target.ndim), 1)
        return self.z + scale[:, :, None] * (self.archive[:, first] - self.archive[:, second])

    def _accept(self, z: np.ndarray, log_hastings: np.ndarray | float) -> np.ndarray:
        log_l = self.target.log_l(z.reshape(-1, self.target.ndim)).reshape(self.log_l.shape)
        gain = np.where(log_l > -np.inf, log_l - self.log_l, 0) * self.betas[:, None]
        log_odds = gain + (self.z**2 - z**2).sum(axis=2) / 2 + log_hastings
        accepted = (log_l > -np.inf) & (log_odds > -self.rng.exponential(size=log_l.shape))
        self.z[accepted], self.log_l[accepted] = z[accepted], log_l[accepted]
        return accepted

    def _swap(self, parity: int) -> None:
        log_odds = -(np.diff(self.betas)[:, None] * np.diff(self.log_l, axis=0))[parity::2]
        pairs, chains = np.nonzero(log_odds > -self.rng.exponential(size=log_odds.shape))
        hot = 2 * pairs + parity
        for array in self.z, self.log_l:
            array[hot, chains], array[hot + 1, chains] = array[hot + 1, chains], array[hot, chains]

    def respace(self, history: np.ndarray) -> None:
        """Place as many rungs as make swaps equally likely to fail, at the aimed rate (Syed et al. 2022)."""
        log_odds = -np.diff(self.betas)[:, None] * np.diff(history, axis=1)
        rejections = np.clip(1 - np.exp(np.minimum(log_odds, 0)).mean(axis=(0, 2)), 1e-3, 0.95)
        barrier = np.append(0, np.cumsum(rejections / np.sqrt(1 - rejections**2)))
        levels = np.linspace(0, barrier[-1], int(np.clip(barrier[-1] / REJECTION + 1, 8, MAX_RUNGS)))
        shift = self.betas[1]
        betas = np.exp(np.interp(levels, barrier, np.log(self.betas + shift))) - shift
        nearest = np.rint(np.interp(levels, barrier, np.arange(len(barrier)))).astype(int)
        self.betas = np.concatenate([[0], betas[1:-1], [1]])
        self.z, self.log_l, self.archive, self.slide = (
            x[nearest] for x in (self.z, self.log_l, self.archive, self.slide)
        )


def parallel_tempering(
    model: Model | Target,
    *,
    chains: int = 32,
    steps: int | None = None,
    seed: int | np.random.Generator | None = None,
) -> TemperedChains:
    """Run from the prior: tuning rounds that double in length, a burn-in, then `steps` (by default 300 + 30 ndim)."""
    target, rng = as_target(model), np.random.default_rng(seed)
    steps = steps or 300 + 30 * target.ndim
    start, log_possible = draw_possible(target, 20_000, rng)
    ladder = _Ladder(target, np.resize(start.z, (chains, target.ndim)), np.resize(start.log_l, chains), rng)
    for length in np.geomspace(steps / 16, steps / 2, TUNING_ROUNDS).astype(int) + 10:
        ladder.respace(ladder.run(length, tune=True)[length // 2 :])
    ladder.run(steps // 4 + 10, tune=True)
    error = float(np.sqrt(-np.expm1(log_possible) / len(start.z)))
    return TemperedChains(ladder.betas, ladder.run(steps, tune=False), log_possible, error)
