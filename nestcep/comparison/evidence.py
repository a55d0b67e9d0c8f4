"""One model's evidence, with all that was done to check it."""

from dataclasses import dataclass, field

from nestcep.estimators.estimate import Estimate
from nestcep.model import Model
from nestcep.samples import Samples
from nestcep.sampling.run import NestedRun

VERIFIED, NEGLIGIBLE, UNVERIFIED = "verified", "negligible", "unverified"


@dataclass(frozen=True)
class Round:
    """One attempt: its method, its estimates, and what was wrong with them (nothing, if it passed)."""

    method: str
    estimates: dict[str, Estimate]
    problems: list[str]


@dataclass(frozen=True, repr=False, eq=False)
class Evidence:
    """The adopted ln Z and its error, the verdict with its reason in `message`, and the posterior.

    `rounds` holds every attempt, `run` the last nested-sampling run, and `calls` the likelihood calls in all.
    `model` is None in a loaded result, since functions are not stored.
    """

    name: str
    labels: dict[str, int | str]
    log_z: float
    log_z_err: float
    verdict: str
    message: str
    rounds: list[Round]
    samples: Samples
    run: NestedRun
    priors: dict[str, str]
    calls: int
    model: Model | None = field(default=None)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The last round's estimates of ln Z, by method."""
        return self.rounds[-1].estimates

    def __repr__(self) -> str:
        lines = [f"{self.name}: ln Z = {self.log_z:.3f} ± {self.log_z_err:.3f}, {self.verdict}"]
        lines += [f"  {method:<16}{estimate}" for method, estimate in self.estimates.items()]
        return "\n".join([*lines, *filter(None, [self.message])])
