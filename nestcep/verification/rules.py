"""The rules by which estimates earn a verdict."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from nestcep.estimators.estimate import Estimate
from nestcep.numerics.weights import PARETO_LIMIT

AGREEMENT = 3.5
NEGLIGIBLE_SHARE, NEGLIGIBLE_ERRORS = 1e-3, 5
INSERTION_LIMIT = 1e-5
# The best estimate from each of the two explorations. The others share draws with these, or are coarser.
ADOPTED_FROM = ("reweighted", "importance")


def adopt(estimates: dict[str, Estimate]) -> Estimate:
    """The inverse-variance mean over the separate explorations.

    Where they differ by more than their errors, its error grows to match (the Birge ratio): importance weights
    understate their error when a thin tail has not been drawn yet.
    """
    chosen = [estimates[name] for name in ADOPTED_FROM if name in estimates and estimates[name].log_z > -np.inf]
    if not chosen:
        return estimates["nested"]
    weights = np.array([estimate.log_z_err**-2 for estimate in chosen])
    log_z = float(np.average([estimate.log_z for estimate in chosen], weights=weights))
    return Estimate(log_z, float(weights.sum() ** -0.5 * max(tension(chosen[0], chosen[-1]), 1)))


def adopt_coarse(estimates: dict[str, Estimate]) -> Estimate:
    """What matters of a coarse ln Z is how high it could be. So where its two estimates disagree, as they do when a
    collapse is poor, this is the higher, with an error that lets it be as much higher again."""
    if not disagreement(estimates):
        return adopt(estimates)
    low, high = sorted(estimates.values(), key=lambda estimate: estimate.log_z)
    gap = high.log_z - low.log_z if low.log_z > -np.inf else 0
    return Estimate(high.log_z, float(np.hypot(high.log_z_err, gap / NEGLIGIBLE_ERRORS)))


def tension(first: Estimate, second: Estimate) -> float:
    """The difference, in combined errors."""
    difference = abs(first.log_z - second.log_z)
    return float(difference / np.hypot(first.log_z_err, second.log_z_err)) if difference < np.inf else np.inf


def disagreement(estimates: dict[str, Estimate]) -> str:
    """The worst conflict between two estimates; empty if they all agree."""
    first, second = max(combinations(estimates, 2), key=lambda pair: tension(*(estimates[name] for name in pair)))
    if (gap := tension(estimates[first], estimates[second])) <= AGREEMENT:
        return ""
    return f"{first} ({estimates[first]}) and {second} ({estimates[second]}) differ by {gap:.1f} errors"


def find_problems(estimates: dict[str, Estimate], target_error: float) -> list[str]:
    """Every reason why these estimates do not verify ln Z."""
    problems = list(filter(None, [disagreement(estimates)]))
    for name in ADOPTED_FROM:
        if not (k := estimates[name].diagnostics["pareto_k"]) < PARETO_LIMIT:
            problems.append(f"the {name} weights have a heavy tail (Pareto k = {k:.2f})")
        # A vague estimate agrees with anything, and so checks nothing.
        if not (error := estimates[name].log_z_err) < target_error:
            problems.append(f"the {name} error is {error:.3f}, above the target of {target_error:g}")
    if (p := estimates["nested"].diagnostics["insertion_p"]) < INSERTION_LIMIT:
        problems.append(f"the insertion-index test fails (p = {p:.0e})")
    return problems


def widen(adopted: Estimate, others: Iterable[Estimate]) -> Estimate:
    """`adopted`, with an error that covers every other estimate."""
    gaps = [abs(other.log_z - adopted.log_z) for other in others if np.isfinite(other.log_z)]
    return Estimate(adopted.log_z, float(np.hypot(adopted.log_z_err, max(gaps, default=0))))
