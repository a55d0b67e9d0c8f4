"""From a star to its model-averaged distance."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nestcep.cepheid.data.options import Options
from nestcep.cepheid.data.star import Star
from nestcep.cepheid.data.star_file import read_star
from nestcep.cepheid.methods.chain_analysis import run_chains
from nestcep.cepheid.methods.traditional import Traditional
from nestcep.cepheid.models import collapsed_model
from nestcep.cepheid.preparation import Prepared
from nestcep.cepheid.report.plausibility import check_stated_distance
from nestcep.cepheid.report.presentation import present
from nestcep.cepheid.report.quantities import add_quantities, error_budget
from nestcep.cepheid.report.v_r_system import check_v_r_system
from nestcep.comparison import Comparison, Session, compare_family, run_session
from nestcep.model import Family, Model
from nestcep.readers import validate

# The first grid reaches ORDER_MARGIN orders beyond those that the pilot saw, and at least to FEWEST_ORDERS.
ORDER_MARGIN, FEWEST_ORDERS = 3, 6
OVERRIDES = ("preset", "colour", "method", "basis", "coefficient_prior")


def analyse(star: Star | str | Path, **options: Any) -> Comparison:
    """The distance, radius and more of a `Star`, or of the star in a star.toml file.

    `preset`, `colour`, `method`, `basis` and `coefficient_prior` override the star's own. The other options are those
    of `nestcep.compare`.
    """
    overrides = {name: options.pop(name, None) for name in OVERRIDES}
    return run_session(lambda session: analyse_in(session, prepare(star, **overrides)), **options)


def prepare(star: Star | str | Path, layout: Mapping[str, Any] | None = None, **overrides: Any) -> Star:
    """The star, read with the `layout` if need be, with those of its options overridden that are not None."""
    star = star if isinstance(star, Star) else read_star(star, **(layout or {}))
    changes = {name: value for name, value in overrides.items() if value is not None}
    return replace(star, options=validate(Options, dict(star.options) | changes, star.name))


def _models(prepared: Prepared, labels: dict[str, int]) -> list[Model]:
    orders = {label.removesuffix("_order"): order for label, order in labels.items()}
    return [
        collapsed_model(setup, orders, companion)
        for setup in prepared.setups.values()
        if all(order <= setup.expansion.highest_orders[kind] for kind, order in orders.items())
        for companion in ([None] if prepared.companion is None else [None, prepared.companion])
    ]


def _family(prepared: Prepared) -> Family:
    first, most, setup = {}, {}, prepared.fourier
    for kind in setup.expansion.highest_orders:
        label, seen = f"{kind}_order", setup.data.seen_orders
        most[label] = top = max(s.expansion.highest_orders[kind] for s in prepared.setups.values())
        first[label] = range(1, min(max(seen.get(kind, top) + ORDER_MARGIN, FEWEST_ORDERS), top) + 1)
    odds = setup.order_odds
    return Family(partial(_models, prepared), first, most, lambda m: odds ** sum(int(m.labels[k]) for k in most))


def family_of(star: Star) -> Family:
    return _family(Prepared.of(star))


def analyse_in(session: Session, star: Star) -> Comparison:
    prepared, options, chains = session.runner.call(Prepared.of, star), star.options, None
    check_v_r_system(prepared.fourier)
    check_stated_distance(prepared.fourier)
    result: Any
    if options.method == "bisector":
        result = Traditional(prepared.setups[options.basis]).result(session.settings)
    elif options.method == "rjmcmc":
        tops = {label.removesuffix("_order"): orders[-1] for label, orders in _family(prepared).first.items()}
        result, chains = run_chains(session, prepared.setups[options.basis], tops)
    else:
        result = compare_family(session, _family(prepared), star.name)
    data, budget = prepared.fourier.data, error_budget(prepared.setup_of(result.best.labels), result.best.labels)
    fits = {
        name: replace(fit, samples=add_quantities(data, fit.samples, budget, session.settings.rng(name, "systematics")))
        for name, fit in result.items()
    }
    result = replace(result, fits=fits)
    return replace(result, presentation=present(prepared, result, budget, chains))
