"""Two searches from the prior for where the posterior lies. They fail in different ways, so one checks the other.

Neither needs an exact evidence, only every mode, so both take large steps with a whole population at a time.
"""

from dataclasses import dataclass

import numpy as np

from nestcep.densities import Guide, Mixture, Symmetry, Warp
from nestcep.mcmc import Population, draw_possible, raise_beta
from nestcep.model import Target
from nestcep.numerics.weights import log_sum, normalise

MAX_STAGES = 2000
SURVIVING_SHARE, TEMPERING_SHARE = 0.35, 0.5
# The first stage has so many times the walkers, and the excess falls by this factor at each stage.
CROWD, THINNING, WALKERS_PER_PARAMETER = 3, 0.88, 20
# The share of a nested cloud's weight that is spread over its stages, whose volumes are only rough.
STAGE_SHARE = 0.2
# Running well past the posterior's bulk finds a narrow peak on top of a broad one.
LOG_REMAINDER = np.log(1e-4)


@dataclass(frozen=True)
class Cloud:
    """Points z (n, ndim) with weights (n,) that roughly follow the posterior, and the explorer's own rough ln Z."""

    z: np.ndarray
    weights: np.ndarray
    log_z: float
    complete: bool
    mixture: Mixture | None = None

    def guide(self, periodic: tuple[int, ...], rng: np.random.Generator, symmetry: Symmetry | None = None) -> Guide:
        """The population's own mixture, which keeps even light modes; or else a new fit to the (folded) points."""
        if symmetry is not None and symmetry.cube_size:
            return Cloud(symmetry.fold(self.z), self.weights, self.log_z, self.complete).guide(periodic, rng)
        if self.mixture is not None:
            return Guide(self.mixture, Warp(dict.fromkeys(periodic, 0.0)))
        return Guide.fit(self.z, self.weights, rng, periodic=periodic, try_warp=True)


def usual_walkers(ndim: int) -> int:
    return 350 + 20 * ndim


def _plan(target: Target, walkers: Population, size: int, stage: int) -> tuple[int, int]:
    """The number of walkers for a stage, and the most steps for them, which falls as the budget runs down.

    Modes separate early, and that is when one with a small basin is lost. So the first stages have extra walkers,
    as does any stage whose mixture has many components.
    """
    needed = WALKERS_PER_PARAMETER * (target.ndim + 3) * walkers.mixture.size if stage else 0
    count = int(np.clip(needed, size * (1 + (CROWD - 1) * THINNING**stage), size * CROWD))
    affordable = target.remaining / count
    return count, int(min(10 + target.ndim, max(affordable / 8, 1), affordable))


def explore_nested(target: Target, size: int, rng: np.random.Generator) -> Cloud:
    """Plain nested sampling (Skilling 2006) in which two thirds of `size` live points die at once.

    Tied points die together, which is what a plateau needs (Fowlie, Handley & Su 2021).
    """
    live, log_volume = draw_possible(target, CROWD * size, rng)
    live.beta = 0.0
    dead_z, dead_log_w, log_z = [], [], -np.inf
    for stage in range(MAX_STAGES + 1):
        log_l, log_w = live.log_l, live.log_l + log_volume + np.log(live.weights)
        threshold = np.quantile(log_l, 1 - SURVIVING_SHARE, method="lower")
        if threshold == log_l.max():  # the top is a plateau: only what lies below it can die
            threshold = log_l[log_l < threshold].max(initial=-np.inf)
        alive = log_l > threshold
        complete = log_l.max() + log_volume < log_z + LOG_REMAINDER or np.ptp(log_l) < 0.01
        count, steps = _plan(target, live, size, stage)
        if complete or stage == MAX_STAGES or not steps:
            break
        dead_z.append(live.z[~alive])
        dead_log_w.append(log_w[~alive])
        log_z = np.logaddexp(log_z, log_sum(dead_log_w[-1]))
        log_volume += np.log(live.weights @ alive)
        live.floor = threshold
        live.advance(alive.astype(float), count, steps)
    stages = [*dead_log_w, log_w]
    masses = np.array([log_sum(stage) for stage in stages])
    shares = (1 - STAGE_SHARE) * normalise(masses) + STAGE_SHARE * normalise(0.25 * masses)
    weights = np.concatenate([share * normalise(stage) for share, stage in zip(shares, stages, strict=True)])
    return Cloud(np.vstack([*dead_z, live.z]), weights, log_sum(masses), bool(complete))


def explore_tempered(target: Target, size: int, rng: np.random.Generator) -> Cloud:
    """Sequential Monte Carlo (Del Moral, Doucet & Jasra 2006) on π Lᵝ, with β rising from 0 to 1."""
    walkers, log_z = draw_possible(target, CROWD * size, rng)
    walkers.beta = 0.0
    for stage in range(MAX_STAGES):
        count, steps = _plan(target, walkers, size, stage)
        if not steps:
            break
        log_l, log_factors = walkers.log_l, raise_beta(walkers, TEMPERING_SHARE)
        log_z += log_sum(log_w := log_factors + np.log(walkers.weights))
        walkers.advance(normalise(log_factors), count, steps)
        # At β = 1 the walkers may still be climbing into a mode that they have only just found.
        climbed = walkers.weights @ walkers.log_l - normalise(log_w) @ log_l
        if walkers.beta == 1 and climbed <= 0.2 * walkers.log_l.std() + 1e-6:
            return Cloud(walkers.z, walkers.weights, log_z, True, walkers.mixture)
    log_w = (1 - walkers.beta) * walkers.log_l + np.log(walkers.weights)
    return Cloud(walkers.z, normalise(log_w), log_z + log_sum(log_w), False)


POPULATIONS = {"nested sampling": explore_nested, "tempering": explore_tempered}
