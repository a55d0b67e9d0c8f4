"""From a star to its model-averaged distance."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nestcep.cepheid.chain_analysis import run_chains
from nestcep.cepheid.exhibits import present
from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.options import Options
from nestcep.cepheid.plausibility import check_stated_distance
from nestcep.cepheid.problem import Problem
from nestcep.cepheid.quantities import add_quantities, error_budget
from nestcep.cepheid.star import Star
from nestcep.cepheid.star_file import read_star
from nestcep.cepheid.traditional import Traditional
from nestcep.comparison.orders import ORDER_MARGIN, compare_orders, grid_models
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import Session, run_session
from nestcep.model.model import Model
from nestcep.storage.config import validate
from nestcep.verification.settings import Settings

FEWEST_ORDERS = 6
OVERRIDES = ("preset", "colour", "method", "basis", "coefficient_prior")


def analyse(star: Star | str | Path, **options: Any) -> Comparison:
    """The distance, radius and more of a `Star`, or of the star in a star.toml file.

    `preset`, `colour`, `method`, `basis` and `coefficient_prior` override the star's own. The other options are those
    of `nestcep.compare`.
    """
    overrides = {name: options.pop(name, None) for name in OVERRIDES}
    return run_session(lambda session: analyse_in(session, prepare(star, **overrides)), **options)


def prepare(star: Star | str | Path, **overrides: Any) -> Star:
    """The star, read if need be, with those of its options overridden that are not None."""
    star = star if isinstance(star, Star) else read_star(star)
    changes = {name: value for name, value in overrides.items() if value is not None}
    return replace(star, options=validate(Options, dict(star.options) | changes, star.name))


def _ranges(problem: Problem) -> tuple[dict[str, int], dict[str, int]]:
    """By label, the top order to begin with, and the highest allowed."""
    most = {kind: max(p.highest_orders[kind] for p in problem.variants.values()) for kind in problem.highest_orders}
    seen = most if problem.pilot is None else problem.pilot.orders
    first = {f"{kind}_order": min(max(seen[kind] + ORDER_MARGIN, FEWEST_ORDERS), most[kind]) for kind in most}
    return first, {f"{kind}_order": order for kind, order in most.items()}


def _by_curve(labels: dict[str, int]) -> dict[str, int]:
    return {label.removesuffix("_order"): order for label, order in labels.items()}


def _models(problem: Problem, labels: dict[str, int]) -> list[Model]:
    orders = _by_curve(labels)
    return [
        collapsed_model(variant, orders, binary)
        for variant in problem.variants.values()
        if all(order <= variant.highest_orders[kind] for kind, order in orders.items())
        for binary in sorted({False, problem.star.options.binary})
    ]


def first_models(star: Star) -> list[Model]:
    """A star's models over the first range of orders."""
    problem = Problem.of(star)
    return grid_models(partial(_models, problem), _ranges(problem)[0])


def analyse_in(session: Session, star: Star) -> Comparison:
    problem, chains = session.runner.call(Problem.of, star), None
    check_stated_distance(problem)
    if star.options.method == "bisector":
        result = Traditional(problem.variants[star.options.basis]).result(session.settings)
    elif star.options.method == "rjmcmc":
        result, chains = run_chains(session, problem.variants[star.options.basis], _by_curve(_ranges(problem)[0]))
    else:
        result = compare_orders(session, star.name, partial(_models, problem), *_ranges(problem), problem.order_odds)
    return _conclude(problem, result, session.settings, chains)


def _conclude(problem: Problem, result: Comparison, settings: Settings, chains: dict[str, Any] | None) -> Comparison:
    budget = error_budget(problem, result.best.labels)
    evidences = {
        name: replace(e, samples=add_quantities(problem, e.samples, budget, settings.rng(name, "systematics")))
        for name, e in result.items()
    }
    result = replace(result, evidences=evidences)
    return replace(result, presentation=present(problem, result, budget, chains))
