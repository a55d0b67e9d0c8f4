"""From a star to its model-averaged distance."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from nestcep.cepheid.exhibits import present
from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.options import Options
from nestcep.cepheid.problem import Problem
from nestcep.cepheid.quantities import add_quantities, error_budget
from nestcep.cepheid.star import Star
from nestcep.cepheid.star_file import read_star
from nestcep.comparison.campaign import Campaign
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import run_session
from nestcep.comparison.settings import Settings
from nestcep.model import Model
from nestcep.parallel.runner import Runner
from nestcep.storage.config import validate

# The range of orders starts this far above what the pilot saw, and grows by as much while its edge has weight.
ORDER_MARGIN = 3
EDGE_PROBABILITY = 0.003


def analyse(
    star: Star | str | Path, *, preset: str | None = None, colour: str | None = None, **options: Any
) -> Comparison:
    """The distance, radius and more of a `Star`, or of the star in a star.toml file.

    `preset` and `colour` override the star's own. The other options are those of `nestcep.compare`.
    """
    return run_session(partial(analyse_with, star=star, preset=preset, colour=colour), **options)


def prepare(star: Star | str | Path, **overrides: Any) -> Star:
    """The star, read if need be, with those of its options overridden that are not None."""
    star = star if isinstance(star, Star) else read_star(star)
    changes = {name: value for name, value in overrides.items() if value is not None}
    return replace(star, options=validate(Options, dict(star.options) | changes, star.name))


def first_orders(problem: Problem) -> dict[str, int]:
    """The top of each curve's range of orders, to begin with."""
    if problem.pilot is None:
        return dict(problem.highest_orders)
    return {
        k: min(max(problem.pilot.orders[k] + ORDER_MARGIN, 6), most)
        for k, most in problem.highest_orders.items()
    }


def grid_models(problem: Problem, tops: dict[str, int], done: dict[str, int] | None = None) -> list[Model]:
    """A model for each combination of orders up to `tops`, without those up to `done`."""
    combinations = (
        dict(zip(tops, orders, strict=True)) for orders in product(*(range(1, n + 1) for n in tops.values()))
    )
    return [
        collapsed_model(problem, orders, binary)
        for orders in combinations
        if done is None or any(orders[kind] > done[kind] for kind in orders)
        for binary in {False, problem.star.options.binary}
    ]


def first_models(star: Star | str | Path, **overrides: Any) -> tuple[str, list[Model]]:
    """A star's name, and its models over the first range of orders."""
    problem = Problem.of(prepare(star, **overrides))
    return problem.star.name, grid_models(problem, first_orders(problem))


def analyse_with(runner: Runner, settings: Settings, star: Star | str | Path, **overrides: Any) -> Comparison:
    problem = Problem.of(prepare(star, **overrides))
    campaign = Campaign(runner, settings, grid=True, title=problem.star.name)
    tops, done = first_orders(problem), None
    while tops != done:
        campaign.add(grid_models(problem, tops, done))
        done, so_far = dict(tops), campaign.so_far()
        for kind, top in done.items():
            # Evidence is not unimodal in order, so the edge is the top two.
            if (
                sum(p for order, (p, _) in so_far.marginal(f"{kind}_order").items() if order >= top - 1)
                > EDGE_PROBABILITY
            ):
                tops[kind] = min(top + ORDER_MARGIN, problem.highest_orders[kind])
    result = campaign.finish()
    budget = error_budget(problem, result.best.labels)
    evidences = {
        name: replace(
            e, samples=add_quantities(problem, e.samples, budget, settings.rng(name, "systematics"))
        )
        for name, e in result.items()
    }
    result = replace(result, evidences=evidences)
    return replace(result, presentation=present(problem, result, budget))
