"""The result that users get. It comes in two kinds, by where the models' probabilities come from."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any, Self

import numpy as np

from nestcep.results import Evidence, ModelFit, Odds, stored
from nestcep.results.model_average import Fit, ModelAverage
from nestcep.verification.settings import Settings
from nestcep.version import __version__

# The errors of probabilities and averages come from so many draws. An error of ln Z is cut off, to keep them finite.
ERROR_DRAWS, LARGEST_ERROR = 2000, 1e3


@cache
def _versions(engine: str) -> dict[str, str]:
    libraries = {name: version(name) for name in (engine, "numpy", "scipy", "numba")}
    return {"nestcep": __version__, "python": python_version(), **libraries}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(ModelAverage[Fit]):
    """Each model's fit by name, with probabilities and averages over the models. It can be saved and reported."""

    # False on MPI ranks above 0, so that a script's save() and report() write once.
    writes: bool = True

    @classmethod
    def of(cls, fits: Mapping[str, Fit], weights: Mapping[str, float], settings: Settings, **more: Any) -> Self:
        """`weights` are relative model priors."""
        total = sum(weights.values())
        priors = {name: float(weight / total) for name, weight in weights.items()}
        return cls(dict(fits), priors, asdict(settings), _versions(settings.engine), **more)

    def save(self, folder: str | Path) -> Path:
        """Write `folder`/result.h5. A different result that is already there is kept under another name."""
        return stored.save(self, Path(folder)) if self.writes else Path(folder) / stored.FILE_NAME

    def report(self, folder: str | Path) -> Path:
        """Write `folder`/report.html, and its figures as PDF files in `folder`/figures."""
        from nestcep.report.page import write_report  # matplotlib takes half a second to import

        return write_report(self, Path(folder)) if self.writes else Path(folder) / "report.html"

    def _repr_html_(self) -> str:
        from nestcep.report.page import notebook_table

        return notebook_table(self)


class EvidenceComparison(Comparison[Evidence]):
    """A model's probability is in proportion to its prior times its evidence."""

    @cached_property
    def log_weights(self) -> np.ndarray:
        return np.array([np.log(self.model_priors[name]) + evidence.log_z for name, evidence in self.items()])

    def scattered_weights(self, chosen: list[int], rng: np.random.Generator) -> np.ndarray:
        errors = np.minimum([evidence.log_z_err for evidence in self.values()], LARGEST_ERROR)[chosen]
        draws = self.log_weights[chosen] + errors * rng.standard_normal((ERROR_DRAWS, len(chosen)))
        return np.exp(draws - draws.max(axis=1, keepdims=True))

    def bayes_factor(self, first: str, second: str) -> Odds:
        error = 0.0 if first == second else np.hypot(self[first].log_z_err, self[second].log_z_err)
        return Odds(self[first].log_z - self[second].log_z, error)


@dataclass(frozen=True, repr=False, eq=False)
class VisitComparison(Comparison[ModelFit]):
    """For a method that gives no evidences. `visits` (chains, models) is each chain's share of time in each model."""

    visits: np.ndarray = field(kw_only=True)

    @cached_property
    def log_weights(self) -> np.ndarray:
        return np.log(self.visits.mean(axis=0))

    def scattered_weights(self, chosen: list[int], rng: np.random.Generator) -> np.ndarray:
        """The chains are reweighted at random, which is the Bayesian bootstrap (Rubin 1981)."""
        return rng.exponential(size=(ERROR_DRAWS, len(self.visits))) @ self.visits[:, chosen]

    def bayes_factor(self, first: str, second: str) -> Odds:
        shares, draws = self._shares([self[first].name, self[second].name])
        prior_odds = self.model_priors[first] / self.model_priors[second]
        return Odds(np.log(shares[0] / shares[1] / prior_odds), np.log(draws[:, 0] / draws[:, 1]).std())


def load(folder: str | Path) -> Comparison:
    """The result that `Comparison.save` or a command wrote to a folder."""
    parts = stored.read(Path(folder))
    return VisitComparison(**parts) if "visits" in parts else EvidenceComparison(**parts)
