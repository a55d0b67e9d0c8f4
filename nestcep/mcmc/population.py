"""Metropolis-Hastings moves for a whole population at once."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from nestcep.densities.fitting import MixtureFitter
from nestcep.densities.mixture import Mixture
from nestcep.errors import LikelihoodError, OutOfCalls
from nestcep.model.target import Target
from nestcep.numerics.weights import log_standard_normal, normalise, resample

Score = Callable[[np.ndarray], np.ndarray]
JUMP, SLIDE, DIFFERENCE = range(3)
FAIR_SHARE, MAX_BOOST = 0.7, 300.0
# A stage ends when the walkers have forgotten this share of their start, on average.
FORGOTTEN = 0.65
MAX_PRIOR_DRAWS = 2_000_000


@dataclass(frozen=True)
class Walkers:
    """Points z (n, ndim), their ln L (n,), and weights (n,) that sum to one."""

    z: np.ndarray
    log_l: np.ndarray
    weights: np.ndarray


def draw_possible(target: Target, size: int, rng: np.random.Generator, fewest: int = 3) -> tuple[Walkers, float]:
    """Those of `size` prior draws that have a non-zero likelihood, and ln of their share of the prior.

    If that is under a quarter of them, more are drawn. It is an error to end with under `fewest`.
    """
    z, log_l, drawn = np.empty((0, target.ndim)), np.empty(0), 0
    while len(z) < size / 4 and (room := min(MAX_PRIOR_DRAWS - drawn, target.remaining)) >= 1:
        batch = rng.standard_normal((int(min(max(size, drawn // 2), room)), target.ndim))
        values = target.log_l(batch)
        z, log_l = np.vstack([z, batch[values > -np.inf]]), np.append(log_l, values[values > -np.inf])
        drawn += len(batch)
    if len(z) < fewest:
        if target.remaining < 1:
            raise OutOfCalls("too few draws from the prior had a non-zero likelihood.")
        raise LikelihoodError(
            f"the likelihood of model {target.model.name!r} is -inf at {drawn - len(z)} of {drawn} draws from the "
            "prior. Narrow the prior to where the model is possible."
        )
    return Walkers(z, log_l, np.full(len(z), 1 / len(z))), float(np.log(len(z) / drawn))


class State(NamedTuple):
    """What a walk knows about its walkers. The last axis of each array runs over them."""

    z: np.ndarray
    log_l: np.ndarray
    log_p: np.ndarray
    log_boost: np.ndarray
    share: np.ndarray
    log_q: np.ndarray


class Mover:
    """Resamples and moves walkers. Three moves are mixed in proportion to how far each has been taking them.

    - jump: an independent draw from a mixture fitted to the population, which rebalances modes;
    - slide: a Crank-Nicolson step (Cotter et al. 2013) within the walker's component, reversible for the mixture;
    - difference: differential evolution (ter Braak 2006) at a random scale, which needs no fit.

    A mode that is light now may be heavy later, so light components get more than their share of walkers, and
    those walkers get less weight.
    """

    mixture: Mixture

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.rng = target, rng
        self.odds = np.array([0.6, 0.25, 0.15])
        self.slide = 0.5

    def advance(self, walkers: Walkers, factors: np.ndarray, score: Score, size: int, max_steps: int) -> Walkers:
        """`size` walkers on π(z) exp(score(ln L)), from ones that follow it once weighted by `factors` (n,)."""
        # Copies of a walker that has not moved are one piece of evidence about the shape.
        walkers, factors = Walkers(*(x[factors > 0] for x in astuple(walkers))), factors[factors > 0]
        _, first, copy_of = np.unique(walkers.z[:, 0], return_index=True, return_inverse=True)
        counts = np.bincount(copy_of, factors / factors.sum())
        weights = np.bincount(copy_of, walkers.weights * factors)
        kept = np.flatnonzero(counts > 1e-3 / len(factors))
        z, log_l, weights = (
            walkers.z[first[kept]],
            walkers.log_l[first[kept]],
            weights[kept] / weights[kept].sum(),
        )
        fitter = MixtureFitter(z, counts[kept] / np.square(counts).sum(), self.rng)
        self.mixture = fitter.refit(getattr(self, "mixture", None))
        masses = self.mixture.responsibilities(z)[0] @ weights + 1e-300
        boosts = np.clip(FAIR_SHARE / len(masses) / masses, 1, MAX_BOOST)
        # A component fitted to few points hugs them, and jumps would then drain its mode.
        slack = 1 + 4 / np.maximum(self.mixture.weights * fitter.count / (1 + 2 / z.shape[1]), 2)
        self.mixture = Mixture(masses * boosts, self.mixture.means, slack[:, None, None] * self.mixture.covariances)
        starts = resample(weights * (boosts @ self.mixture.responsibilities(z)[0]), size, self.rng)
        return self._walk(z[starts], log_l[starts], boosts, score, max_steps)

    def _walk(self, z: np.ndarray, log_l: np.ndarray, boosts: np.ndarray, score: Score, max_steps: int) -> Walkers:
        """Metropolis-Hastings on the density times the boost of each walker's components."""

        def state(z: np.ndarray, log_l: np.ndarray) -> State:
            share, log_q = self.mixture.responsibilities(z)
            log_boost = np.log(boosts @ share)
            return State(z.T, log_l, score(log_l) + log_standard_normal(z) + log_boost, log_boost, share, log_q)

        now, size = state(z, log_l), len(z)
        travelled, tried, gained = np.zeros(size), np.full(3, 1e-9), np.zeros(3)
        for step in range(max_steps):
            kind = np.searchsorted(np.cumsum(self.odds[:-1]), self.rng.random(size))
            new_z, reach = self._propose(z, now.share, kind)
            new = state(new_z, self.target.log_l(new_z))
            log_odds = new.log_p - now.log_p + np.where(kind == DIFFERENCE, 0, now.log_q - new.log_q)
            accepted = log_odds > -self.rng.exponential(size=size)
            for old, replacement in zip(now, new, strict=True):
                np.copyto(old, replacement, where=accepted)
            travelled += accepted * reach
            tried += np.bincount(kind, minlength=3)
            gained += np.bincount(kind, accepted * reach, minlength=3)
            slid = accepted[kind == SLIDE]
            self.slide = float(
                np.clip(self.slide * np.exp((slid.sum() - 0.3 * len(slid)) / (len(slid) + 5)), 0.01, 0.999)
            )
            if step and np.minimum(travelled, 1).mean() > FORGOTTEN:
                break
        merit = (gained / tried) ** 2 + 1e-12
        self.odds = 0.08 + 0.76 * merit / merit.sum()
        return Walkers(z, now.log_l, normalise(-now.log_boost))

    def _propose(self, z: np.ndarray, share: np.ndarray, kind: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Proposals, and the share of a walker's memory that each would erase."""
        rng, (size, ndim), step = self.rng, z.shape, np.where(kind == JUMP, 1, self.slide)
        proposals, reach = self.mixture.slide(z, share, step, rng), step**2
        walkers = np.flatnonzero(kind == DIFFERENCE)
        # A scale of one hops between modes of the same shape.
        scale = np.minimum(np.exp(rng.uniform(-3, 1, len(walkers))) * 1.7 / np.sqrt(ndim), 1)
        first, second = rng.integers(size, size=(2, len(walkers)))
        proposals[walkers] = z[walkers] + scale[:, None] * (z[first] - z[second])
        reach[walkers] = scale**2 * (first != second)
        return proposals, reach
