"""A family of models that is indexed by whole numbers, such as Fourier orders or a count of planets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

from nestcep.model.model import Model


@dataclass(frozen=True)
class Family:
    """`build(labels)` gives the models of one combination of labels, and `weight(model)` each one's relative prior.

    Each label starts with the values of its range in `first`. While its top `edge` values together hold more than
    `edge_probability`, it gains `step` more, up to its value in `most`. The defaults suit orders: evidence is not
    unimodal in order, so one value is not enough for an edge. In a `grid`, improbable models stay coarse.
    """

    build: Callable[[dict[str, int]], list[Model]]
    first: Mapping[str, range]
    most: Mapping[str, int]
    weight: Callable[[Model], float] = lambda _: 1.0
    step: int = 3
    edge: int = 2
    edge_probability: float = 0.003
    grid: bool = True

    def models(self, ranges: Mapping[str, range], done: Mapping[str, range] | None = None) -> list[Model]:
        """The models of each combination of labels within the `ranges`, without those within the `done` ones."""
        combinations = (dict(zip(ranges, values, strict=True)) for values in product(*ranges.values()))
        new = (c for c in combinations if done is None or any(value not in done[label] for label, value in c.items()))
        return [model for labels in new for model in self.build(labels)]

    def longer(self, ranges: Mapping[str, range], labels: list[str]) -> dict[str, range]:
        """The `ranges`, with those of some labels one step longer."""
        tops = {label: min(ranges[label][-1] + self.step, self.most[label]) for label in labels}
        return {**ranges, **{label: range(ranges[label].start, top + 1) for label, top in tops.items()}}
