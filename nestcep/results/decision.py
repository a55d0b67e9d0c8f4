"""Choosing by expected utility."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nestcep.errors import InputError
from nestcep.results.averaging import with_error


@dataclass(frozen=True, repr=False)
class Decision:
    """The best `choice`, each choice's `expected` utility with its error, and the `confidence` that the errors of
    ln Z leave the best one best."""

    choice: str
    expected: dict[str, float]
    expected_err: dict[str, float]
    confidence: float

    def __repr__(self) -> str:
        lines = [f"  {name}: {with_error(value, self.expected_err[name])}" for name, value in self.expected.items()]
        return "\n".join([f"Choose {self.choice}. Expected utilities:", *lines])


def decide(
    utility: Mapping[str, Mapping[str, float]], names: Sequence[str], probabilities: np.ndarray, draws: np.ndarray
) -> Decision:
    """`utility[choice][model]` is what a choice is worth if that model is true; `draws` (n, models) scatter the
    probabilities by their errors."""
    for choice, row in utility.items():
        if set(row) != set(names):
            raise InputError(f"the utilities of {choice!r} must name each model once: {', '.join(names)}.")
    table = np.array([[row[name] for name in names] for row in utility.values()], float)
    if not table.size or not np.isfinite(table).all():
        raise InputError("the utility table needs at least one choice, and finite numbers.")
    expected, scattered = table @ probabilities, draws @ table.T
    return Decision(
        list(utility)[expected.argmax()],
        dict(zip(utility, expected.tolist(), strict=True)),
        dict(zip(utility, scattered.std(axis=0).tolist(), strict=True)),
        float(np.mean(scattered.argmax(axis=1) == expected.argmax())),
    )
