"""One harness for every move: walkers that start as exact draws of a known density must stay so."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats
from toys import kinds

from nestcep.densities import DISCARDED, Guide, Mixture, StandardNormal
from nestcep.mcmc import CrankNicolson, DifferentialEvolution, Ensemble, Independent, Move, RandomWalk
from nestcep.mcmc.moves.adaptive_mix import AdaptiveMix
from nestcep.mcmc.moves.crank_nicolson import GroupedCrankNicolson
from nestcep.numerics.weights import log_standard_normal

WALKERS, STEPS, NDIM = 12_000, 25, 11
RNG = np.random.default_rng(0)
# Two overlapping Gaussians, which are near enough to the prior for every move to be accepted often.
KNOWN = Mixture(
    np.array([0.7, 0.3]), RNG.normal(0, 0.35, (2, NDIM)), np.array([0.6, 0.9])[:, None, None] * np.eye(NDIM)
)
# What the moves are told is not quite that.
FITTED = Mixture(np.ones(2), 0.5 * KNOWN.means, 1.2 * KNOWN.covariances)


def exact(size, rng):
    picks = KNOWN.pick(rng.random(size))
    return KNOWN.means[picks] + KNOWN.offsets(picks, rng.standard_normal((size, NDIM)))


def log_l(z):
    """As in a `Target`, a discarded proposal has no likelihood."""
    return np.where(z[:, 1] < DISCARDED, KNOWN.responsibilities(z)[1] - log_standard_normal(z), -np.inf)


def adaptive_mix(z):
    (move := AdaptiveMix()).begin(z, FITTED, np.ones(2))
    return move


MOVES = {
    "independent": lambda z: Independent(Guide(FITTED)),
    "independent, some columns": lambda z: Independent(StandardNormal(3), slice(2, 5)),
    "random walk": lambda z: RandomWalk(slice(4), (0.1, 2), share=0.5),
    "random walk, widths": lambda z: RandomWalk(slice(3), (0.5, 1), lambda x: 0.3 + np.abs(x + 0.5)),
    "differential": lambda z: DifferentialEvolution(),
    "differential, frozen": lambda z: DifferentialEvolution(RNG.standard_normal((3, 40, NDIM))),
    "Crank-Nicolson": lambda z: CrankNicolson(FITTED.marginal(np.arange(1, 8)), slice(1, 8)),
    "grouped": lambda z: GroupedCrankNicolson(RNG.standard_normal((3, 200, NDIM)), np.full(3, 0.6), tune=False),
    "adaptive mix": adaptive_mix,
}


def after_moving(make, beta=1.0, floor=-np.inf):
    """The lowest p-value that the walkers still follow the density, and the share of them that have moved.

    The likelihood is such that its power β is the known one.
    """
    rng = np.random.default_rng(1)
    start, fresh = (z[log_l(z) / beta > floor] for z in (exact(WALKERS, rng), exact(10 * WALKERS, rng)))
    walkers = Ensemble(lambda z: log_l(z) / beta, start := start[: len(start) // 3 * 3], rng)
    walkers.beta, walkers.floor = beta, floor
    walkers.step(make(walkers.z), STEPS)
    np.testing.assert_allclose(walkers.log_l, log_l(walkers.z) / beta)
    ours, theirs = (np.column_stack([z, log_l(z), np.hypot(z[:, 2], z[:, 3])]) for z in (walkers.z, fresh))
    return stats.ks_2samp(ours, theirs, method="asymp").pvalue.min(), (walkers.z != start).any(axis=1).mean()


@pytest.mark.parametrize("name", MOVES)
def test_a_move_leaves_the_density_as_it_is(name):
    p_value, moved = after_moving(MOVES[name])
    assert p_value > 1e-4
    assert moved > 0.35


@pytest.mark.parametrize("options", [{"beta": 0.3}, {"floor": 0.5}], ids=str)
def test_so_it_does_when_tempered_or_above_a_floor(options):
    assert after_moving(adaptive_mix, **options)[0] > 1e-4


@dataclass
class Unbalanced(Move):
    """Another move with the wrong Hastings ratio, and a drift for those that have none."""

    move: Move

    def propose(self, z, rng):
        new, log_hastings = self.move.propose(z, rng)
        return new + (0 if np.any(log_hastings) else 0.05), 0.0

    def learn(self, accepted):
        self.move.learn(accepted)


@pytest.mark.parametrize("name", MOVES)
def test_the_harness_fails_a_broken_move(name):
    assert after_moving(lambda z: Unbalanced(MOVES[name](z)))[0] < 1e-4


def test_the_harness_has_every_move():
    tested = {type(make(exact(9, RNG))) for make in MOVES.values()}
    assert tested == {kind for kind in kinds(Move) if kind.__module__.startswith("nestcep")}
