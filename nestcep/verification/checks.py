"""The optional checks and scores that `checks=` selects."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from nestcep import estimators
from nestcep.errors import Declined
from nestcep.estimators import Estimate, Score
from nestcep.model import Samples, Target

FROM_SAMPLES: dict[str, Callable[..., Estimate]] = {
    "truncated": estimators.truncated_importance,
    "geometric": estimators.geometric_path,
    "laplace": estimators.laplace,
}
FROM_CHAINS = {"thermodynamic": estimators.thermodynamic, "stepping_stone": estimators.stepping_stone}
SCORES = ("criteria", "loo", "refit_loo")
# The engine's own run from the prior is a search too, so it comes before the others.
PLAIN = "plain"
# Savage-Dickey ties two models together, so the comparison runs it.
CHECKS = (*FROM_SAMPLES, *FROM_CHAINS, "savage_dickey", PLAIN, *SCORES)
# "all" leaves these out, as they are slow.
BY_NAME_ONLY = (PLAIN, "refit_loo")


def _collect(run: Callable[[str], dict[str, Any]], names: list[str], declined: dict[str, str]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    for name in dict.fromkeys(names):  # a check that is named twice runs once
        declined.pop(name, None)
        try:
            results |= run(name)
        except Declined as reason:
            declined[name] = str(reason)
    return results


def run_estimators(
    target: Target, samples: Samples, checks: tuple[str, ...], rng: np.random.Generator, declined: dict[str, str]
) -> dict[str, Estimate]:
    """The chosen estimates of ln Z. Those that decline go into `declined`, with their reason."""
    chains = cache(lambda: estimators.parallel_tempering(target, seed=rng))

    def run(name: str) -> dict[str, Estimate]:
        if name in FROM_CHAINS:
            return {name: FROM_CHAINS[name](chains())}
        return {name: FROM_SAMPLES[name](target, samples, seed=rng)}

    return _collect(run, [name for name in checks if name in FROM_SAMPLES | FROM_CHAINS], declined)


def run_scores(
    target: Target, samples: Samples, checks: tuple[str, ...], rng: np.random.Generator, declined: dict[str, str]
) -> dict[str, Score]:
    """The chosen criteria and cross-validation scores."""
    jobs: dict[str, Callable[[], dict[str, Score]]] = {
        "criteria": lambda: estimators.information_criteria(target, samples, seed=rng),
        "loo": lambda: {"loo": estimators.psis_loo(target.model, samples)},
        "refit_loo": lambda: {"refit_loo": estimators.refit_loo(target.model, samples, seed=rng)},
    }
    return _collect(lambda name: jobs[name](), [name for name in checks if name in jobs], declined)
