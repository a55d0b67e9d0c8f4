"""One model's evidence, with all that was done to check it."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nestcep.engines.run import NestedRun
from nestcep.errors import Declined
from nestcep.estimators.estimate import Estimate, Score
from nestcep.model.model import Model
from nestcep.model.samples import Samples
from nestcep.results import export

VERIFIED, PROVISIONAL, NEGLIGIBLE, UNVERIFIED = "verified", "provisional", "negligible", "unverified"
# The verdicts whose message the user must see.
IN_DOUBT = UNVERIFIED, PROVISIONAL
# Of a method that has no check, such as a least-squares fit.
UNCHECKED = "unchecked"


@dataclass(frozen=True)
class Round:
    """One attempt: its method, its estimates, and what was wrong with them (nothing, if it passed)."""

    method: str
    estimates: dict[str, Estimate]
    problems: list[str]


@dataclass(frozen=True)
class Trail:
    """What later steps of a comparison need of a model's run. It goes into checkpoints, but not into a saved result.

    `peaks` (k, ndim) are points z to try in the models that are nested with it. `fingerprint` is the model's at the
    points z `witnesses`, by which a checkpoint tells that the model has not changed.
    """

    peaks: np.ndarray
    witnesses: np.ndarray
    fingerprint: np.ndarray


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """The adopted ln Z and its error, the verdict with its reason in `message`, and the posterior.

    `rounds` holds every attempt, `run` the last nested-sampling run, and `calls` the likelihood calls in all.
    `search_reach` is the smallest basin, as a share of the prior, that the climbs enter with 95% probability; it is
    None where a model has its own search.
    `scores` holds criteria and cross-validation, which are not evidences. `declined` says why a check gave nothing.
    `model` is None in a loaded result, since functions are not stored. A method that gives no evidence leaves
    ln Z as NaN, with no rounds and no run.
    """

    name: str
    labels: dict[str, int | str]
    log_z: float
    log_z_err: float
    verdict: str
    message: str
    rounds: list[Round]
    samples: Samples
    run: NestedRun | None
    priors: dict[str, str]
    calls: int
    scores: dict[str, Score] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    search_reach: float | None = None
    model: Model | None = field(default=None)
    trail: Trail | None = None

    @classmethod
    def of_samples(
        cls, name: str, labels: dict[str, int | str], samples: Samples, verdict: str, message: str = ""
    ) -> "Evidence":
        return cls(name, labels, math.nan, math.nan, verdict, message, [], samples, None, {}, 0)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The last round's estimates of ln Z, by method."""
        return self.rounds[-1].estimates if self.rounds else {}

    def to_arviz(self) -> Any:
        """An ArviZ `InferenceData`, with the pointwise likelihood if the model has one."""
        return export.to_arviz(self.samples, self.model)

    def to_anesthetic(self) -> Any:
        """The dead points as anesthetic's `NestedSamples`. Their likelihood is L π / q, q being the guide."""
        if self.run is None:
            raise Declined("this method makes no nested-sampling run.")
        return export.to_anesthetic(self.run, self.samples.names)

    def __repr__(self) -> str:
        lines = [
            f"{self.name}: " + f"ln Z = {self.log_z:.3f} ± {self.log_z_err:.3f}, " * bool(self.rounds) + self.verdict
        ]
        lines += [f"  {method:<16}{estimate}" for method, estimate in self.estimates.items()]
        if self.search_reach is not None:
            lines.append(f"  {'search reach':<16}{self.search_reach:.2g} of the prior")
        lines += [f"  {name:<16}{score} (not an evidence)" for name, score in self.scores.items()]
        lines += [f"  {name:<16}declined: {reason}" for name, reason in self.declined.items()]
        return "\n".join([*lines, *filter(None, [self.message])])
