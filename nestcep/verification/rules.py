"""The rules by which estimates earn a verdict. docs/verdicts.md explains each."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from nestcep.engines.run import NestedRun
from nestcep.estimators import Estimate
from nestcep.model import Draws, Target
from nestcep.model.joint_prior import CubeTransform
from nestcep.model.target import Z_WALL
from nestcep.numerics.weights import PARETO_LIMIT, normalise
from nestcep.results.evidence import SIDE_ESTIMATES
from nestcep.verification.drift import Drift

# Two estimates agree if they are within this many combined errors.
AGREEMENT = 3.5
# Coarse models are negligible if they hold under this share together, with each ln Z raised by this many errors.
NEGLIGIBLE_SHARE, NEGLIGIBLE_ERRORS = 1e-3, 5
# Two sound estimates differ by under this many combined errors nineteen times in twenty.
CHANCE_TENSION = 2.0
INSERTION_LIMIT = 1e-5
# The share of the posterior that one side's guide, or both, may fail to reach.
UNREACHED_LIMIT = 0.01
# With few chains, this many must drift, since one or two do by chance.
FEWEST_STRAYS = 4
UNCOVERED = "climbs found a peak or a funnel's neck that the guides do not cover"


def tension(first: Estimate, second: Estimate) -> float:
    """The difference, in combined errors."""
    difference = abs(first.log_z - second.log_z) if min(first.log_z, second.log_z) > -np.inf else np.inf
    return float(difference / np.hypot(first.log_z_err, second.log_z_err)) if difference < np.inf else np.inf


def disagreement(estimates: dict[str, Estimate]) -> list[str]:
    """A sentence on the worst conflict between two estimates, or none if they all agree."""
    pairs = {pair: tension(*(estimates[name] for name in pair)) for pair in combinations(estimates, 2)}
    if (gap := max(pairs.values(), default=0)) <= AGREEMENT:
        return []
    first, second = max(pairs, key=lambda pair: pairs[pair])
    return [f"{first} ({estimates[first]}) and {second} ({estimates[second]}) differ by {gap:.1f} errors"]


def adopt(pooled: Estimate, estimates: dict[str, Estimate]) -> Estimate:
    """The `pooled` estimate. Where the two sides differ by more than chance explains, its error grows in proportion
    (the Birge ratio)."""
    ratio = tension(*(estimates[name] for name in SIDE_ESTIMATES))
    return replace(pooled, log_z_err=pooled.log_z_err * max(ratio / CHANCE_TENSION, 1)) if ratio < np.inf else pooled


def adopt_coarse(estimates: dict[str, Estimate]) -> Estimate:
    """The importance estimate of a coarse run. If the engine's disagrees, as it does when a collapse is poor, this is
    the higher of the two, with an error such that `NEGLIGIBLE_ERRORS` of them span the gap once more."""
    if not disagreement(estimates):
        return estimates["reweighted"]
    low, high = sorted(estimates.values(), key=lambda estimate: estimate.log_z)
    gap = high.log_z - low.log_z if low.log_z > -np.inf else 0
    return Estimate(high.log_z, float(np.hypot(high.log_z_err, gap / NEGLIGIBLE_ERRORS)))


def heavy_tail(name: str, estimate: Estimate, limit: float = PARETO_LIMIT) -> list[str]:
    k = estimate.diagnostics["pareto_k"]
    return [] if k < limit else [f"the {name} weights have a heavy tail (Pareto k = {k:.2f})"]


def too_vague(name: str, estimate: Estimate, target_error: float) -> list[str]:
    """A vague estimate agrees with anything, and so checks nothing."""
    if not estimate.log_z_err < target_error:
        return [f"the {name} error is {estimate.log_z_err:.3f}, above the target of {target_error:g}"]
    return []


def integral_problems(adopted: Estimate, estimates: dict[str, Estimate], target_error: float) -> list[str]:
    """Every reason why these estimates do not establish the integral over what was found."""
    weighted = {name: estimates[name] for name in SIDE_ESTIMATES} | {"adopted": adopted}
    problems = disagreement(estimates | weighted)
    for name, estimate in weighted.items():
        problems += heavy_tail(name, estimate)
        problems += too_vague(name, estimate, target_error)
    return problems + badly_inserted(estimates)


def badly_inserted(estimates: dict[str, Estimate]) -> list[str]:
    if "nested" in estimates and (p := estimates["nested"].diagnostics["insertion_p"]) < INSERTION_LIMIT:
        return [f"the insertion-index test fails (p = {p:.0e})"]
    return []


def found_once(share: float) -> list[str]:
    """A doubt, if too large a `share` of the posterior is reached by only one side's guide."""
    if share > UNREACHED_LIMIT:
        return [f"{min(share, 1):.0%} of the evidence was found by only one of two separate searches"]
    return []


def drifted(drift: Drift) -> list[str]:
    if drift.strayed < max(UNREACHED_LIMIT * drift.chains, FEWEST_STRAYS):
        return []
    return [f"{drift.strayed} of {drift.chains} Markov chains drifted to where the guides are thin"]


def unfinished(run: NestedRun | None) -> list[str]:
    return [] if run is not None and run.complete else ["the engine's run was cut short"]


def beyond_the_cube(target: Target, draws: Draws) -> list[str]:
    """A problem, if too much of the posterior lies where u = Φ(z) rounds to 1 in a cube transform."""
    share = normalise(draws.log_w) @ (draws.z.max(axis=1) > Z_WALL) if draws.log_w.max() > -np.inf else 0
    if isinstance(target.model.prior, CubeTransform) and share > UNREACHED_LIMIT:
        return ["the posterior lies where the unit cube rounds to 1, so the prior must be wider"]
    return []


def widen(adopted: Estimate, others: Iterable[Estimate]) -> Estimate:
    """`adopted`, with an error that covers every other estimate."""
    gaps = [abs(other.log_z - adopted.log_z) for other in others if np.isfinite([other.log_z, adopted.log_z]).all()]
    return Estimate(adopted.log_z, float(np.hypot(adopted.log_z_err, max(gaps, default=0))))
