"""A grid of orders that grows until its edge carries no probability."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import Session
from nestcep.model.model import Model

ORDER_MARGIN = 3
EDGE_PROBABILITY = 0.003
UNLIKELY, FEW_SAMPLES = 0.01, 500
Build = Callable[[dict[str, int]], list[Model]]


def grid_models(build: Build, tops: Mapping[str, int], done: Mapping[str, int] | None = None) -> list[Model]:
    """The models for each combination of orders from 1 to `tops`, without those up to `done`."""
    combinations = (
        dict(zip(tops, orders, strict=True)) for orders in product(*(range(1, n + 1) for n in tops.values()))
    )
    return [
        model for o in combinations if done is None or any(o[name] > done[name] for name in o) for model in build(o)
    ]


def compare_orders(
    session: Session, title: str, build: Build, first: Mapping[str, int], most: Mapping[str, int], odds: float = 1.0
) -> Comparison:
    """Each label's orders run from 1 to `first`, and on towards `most` while the top two have weight. (Evidence is
    not unimodal in order, so one is not enough.) `build` gives the models of one combination, and
    `odds` is the prior of each order over that of the one below."""
    campaign, tops, done = Campaign(session, grid=True, title=title), dict(first), None
    while tops != done:
        models = grid_models(build, tops, done)
        campaign.add(models, {model.name: odds ** sum(int(model.labels[label]) for label in tops) for model in models})
        done, so_far = dict(tops), campaign.so_far()
        for label, top in done.items():
            if sum(p for order, (p, _) in so_far.marginal(label).items() if order >= top - 1) > EDGE_PROBABILITY:
                tops[label] = min(top + ORDER_MARGIN, most[label])
    result = campaign.finish()
    # A grid can verify dozens of unlikely models, whose samples would be most of the stored result.
    thinned = {
        name: replace(e, samples=e.samples.first(FEW_SAMPLES)) if result.probabilities[name] < UNLIKELY else e
        for name, e in result.items()
    }
    return replace(result, evidences=thinned)
