"""One model's posterior, and its evidence with all that was done to check it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from nestcep.engines.run import NestedRun
from nestcep.errors import Declined
from nestcep.estimators import Estimate, Score
from nestcep.model import Model, Samples
from nestcep.results import export

VERIFIED, PROVISIONAL, NEGLIGIBLE, UNVERIFIED = "verified", "provisional", "negligible", "unverified"
# The verdicts whose message the user must see.
IN_DOUBT = UNVERIFIED, PROVISIONAL
# Of a method that has no check, such as a least-squares fit.
UNCHECKED = "unchecked"
# The names of the estimates from the first side's guide and from the second's.
SIDE_ESTIMATES = ("reweighted", "importance")
# A verified model has so many posterior samples.
SAMPLES = 4000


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


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ModelFit:
    """One model's posterior `samples`, and the verdict on them with its reason in `message`.

    `priors` describes each parameter's prior. `model` is None in a loaded result, since functions are not stored.
    """

    name: str
    labels: dict[str, int | str]
    verdict: str
    samples: Samples
    message: str = ""
    priors: dict[str, str] = field(default_factory=dict)
    model: Model | None = None

    def to_arviz(self) -> Any:
        """An ArviZ `InferenceData`, with the pointwise likelihood if the model has one."""
        return export.to_arviz(self.samples, self.model)

    def as_dict(self) -> dict[str, Any]:
        """This model's entry in the JSON, apart from its probability. Every entry has the keys of the checks."""
        checks: dict[str, Any] = {"search_reach": None, "calls": 0, "estimates": {}, "scores": {}, "declined": {}}
        return {"name": self.name, "labels": self.labels, "verdict": self.verdict, "message": self.message} | checks

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}\n{self.message}".rstrip()


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Evidence(ModelFit):
    """A `ModelFit` with the adopted ln Z and its error.

    `rounds` holds every attempt, `run` the last nested-sampling run, and `calls` the likelihood calls in all.
    `search_reach` is the smallest basin, as a share of the prior, that the climbs enter with 95% probability; it is
    None where a model has its own search.
    `scores` holds criteria and cross-validation, which are not evidences. `declined` says why a check gave nothing.
    """

    log_z: float
    log_z_err: float
    rounds: list[Round]
    run: NestedRun | None
    calls: int
    scores: dict[str, Score] = field(default_factory=dict)
    declined: dict[str, str] = field(default_factory=dict)
    search_reach: float | None = None
    trail: Trail | None = None

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The last round's estimates of ln Z, by method."""
        return self.rounds[-1].estimates

    def as_dict(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in ("log_z", "log_z_err", "search_reach", "calls", "declined")}
        estimates = {k: {"log_z": e.log_z, "log_z_err": e.log_z_err} | e.diagnostics for k, e in self.estimates.items()}
        scores = {name: asdict(score) for name, score in self.scores.items()}
        return super().as_dict() | numbers | {"estimates": estimates, "scores": scores}

    def to_anesthetic(self) -> Any:
        """The dead points as anesthetic's `NestedSamples`. Their likelihood is L π / q, q being the guide."""
        if self.run is None:
            raise Declined("this evidence has no run of its own: it comes from chains, or max_calls left no room.")
        return export.to_anesthetic(self.run, self.samples.names)

    def __repr__(self) -> str:
        lines = [f"{self.name}: ln Z = {self.log_z:.3f} ± {self.log_z_err:.3f}, {self.verdict}"]
        lines += [f"  {method:<16}{estimate}" for method, estimate in self.estimates.items()]
        if self.search_reach is not None:
            lines.append(f"  {'search reach':<16}{self.search_reach:.2g} of the prior")
        lines += [f"  {name:<16}{score} (not an evidence)" for name, score in self.scores.items()]
        lines += [f"  {name:<16}declined: {reason}" for name, reason in self.declined.items()]
        return "\n".join([*lines, *filter(None, [self.message])])
