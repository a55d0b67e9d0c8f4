"""The final test of two frozen guides: an engine run, one fresh batch of draws, and chains from its samples."""

from dataclasses import dataclass, replace

import numpy as np

from nestcep.densities import Blend, Density
from nestcep.engines.guided import run_guided
from nestcep.engines.run import NestedRun
from nestcep.estimators import Estimate, nested
from nestcep.estimators.importance_sampling import MAX_DRAWS, collapse_cost, draws_needed, mean_weight
from nestcep.model.target import Draws
from nestcep.verification import plan, rules
from nestcep.verification.batch import Batch
from nestcep.verification.drift import CALLS_PER_CHAIN, Drift, run_chains
from nestcep.verification.work import Work

# Each side aims for this share of the target error, so that a fault of twice the target shows.
AIM = 0.3
# Each side makes at least 1 / error² draws, within these limits. The pilot has a third as many, and there is a chain
# for every ten.
FEWEST_DRAWS, PILOT_DRAWS, CHAINS_PER_DRAW = (300, 4000), 1 / 3, 0.1
# The most draws are those that weights of this relative variance would need, or `MAX_DRAWS`.
LARGEST_VARIANCE = 30
# A pilot is small, so only above this share does it show beyond doubt that one side lacks a region.
PLAINLY_ONCE = 0.03
COLLAPSE_DRAWS = 2000


@dataclass(frozen=True)
class FinalTest:
    """`problems` are what is wrong with the integral. `found_once` is the share of it that only one side reaches."""

    guides: list[Density]
    batch: Batch
    run: NestedRun | None
    drift: Drift
    estimates: dict[str, Estimate]
    adopted: Estimate
    problems: list[str]
    found_once: float


@dataclass(frozen=True)
class _Frozen:
    """All that a pilot batch decides. `log_w` holds weights of draws from the first guide, to size the engine's run."""

    guides: list[Density]
    sizes: list[int]
    chains: float
    log_w: np.ndarray
    found_once: float = 0.0


def _freeze(work: Work, guides: list[Density], effort: int) -> _Frozen:
    """Draw a pilot batch, and from it fix the guides and the final batch's sizes. The pilot is then thrown away, so
    the batch that is judged has no part in those choices, and cannot be stopped at a lucky moment."""
    target, error = work.target, AIM * work.settings.target_error
    fewest = int(np.clip(error**-2, *FEWEST_DRAWS))
    most = max(MAX_DRAWS, LARGEST_VARIANCE / error**2) * effort**0.5
    wanted = PILOT_DRAWS * fewest * effort * target.model.tuning.draws
    size = int(max(min(wanted, plan.PILOT_SHARE * target.remaining / 2), 1))
    pilot = Batch.draw(target, guides, [size, size], work.rng)
    sizes = [draws_needed(variance, error, fewest * effort, most) for variance in pilot.variances()]
    if guides[0] is guides[1] or (found_once := float(pilot.unreached(sizes).max())) < PLAINLY_ONCE:
        return _Frozen(guides, sizes, CHAINS_PER_DRAW * fewest, pilot.sides[0].log_w)
    # The integral is still wanted, over all that either side found.
    size = draws_needed(2 * size * mean_weight(pilot.pooled.log_w).log_z_err ** 2, error, fewest * effort, most)
    return _Frozen([Blend.evenly(*guides)] * 2, [size, size], CHAINS_PER_DRAW * fewest, pilot.pooled.log_w, found_once)


def final_test(work: Work, guides: list[Density], effort: int, first_call: int, earlier: list[Draws]) -> FinalTest:
    """Judge the two sides' guides, whose fitting began at the count `first_call`.

    `earlier` holds the heaviest draws of the rounds that failed. Without them, trying until a batch passes would pick
    one that happened to miss a heavy place.
    """
    target, rng = work.target, work.rng
    frozen = _freeze(work, guides, effort)
    guides = frozen.guides
    engine, n_live = work.settings.engine, target.model.tuning.live_points
    with target.allowing(plan.ENGINE_SHARE * target.remaining):
        run = run_guided(target, guides[0], frozen.log_w, rng, engine=engine, n_live=n_live, full=target.needs_full)
    chain_calls = min(frozen.chains * CALLS_PER_CHAIN, plan.DRIFT_SHARE * target.remaining)
    sizes = plan.batch_sizes(frozen.sizes, target.remaining - chain_calls, target.calls - first_call + chain_calls)
    batch = Batch.draw(target, guides, sizes, rng)
    with target.allowing(chain_calls):
        both = guides[0] if guides[0] is guides[1] else Blend.evenly(*guides)
        drift = run_chains(target, both, batch.pooled, work.search.landscape.symmetry, rng)

    estimates = {"nested": nested(run)} if run is not None else {}
    unreached = batch.unreached(frozen.sizes)
    for name, draws, share in zip(rules.SIDE_ESTIMATES, batch.sides, unreached, strict=True):
        estimates[name] = mean_weight(draws.log_w)
        estimates[name].diagnostics["unreached"] = float(share)
    if target.model.collapsed is not None and not target.use_full and target.remaining > COLLAPSE_DRAWS:
        estimates["importance"].diagnostics["collapse_cost"] = collapse_cost(target, batch.sides[1], COLLAPSE_DRAWS)
    estimates |= work.history.outside
    adopted = rules.adopt(mean_weight(batch.pooled.log_w), estimates)
    unexplained = max((batch.unexplained(draws, both) for draws in earlier), default=0.0)
    adopted = replace(adopted, log_z_err=float(np.hypot(adopted.log_z_err, unexplained / 2)))
    problems = rules.integral_problems(adopted, estimates, work.settings.target_error)
    problems += rules.drifted(drift) + rules.unfinished(run) + rules.beyond_the_cube(target, batch.pooled)
    found_once = frozen.found_once if guides[0] is guides[1] else float(unreached.max())
    return FinalTest(guides, batch, run, drift, estimates, adopted, problems, found_once)
