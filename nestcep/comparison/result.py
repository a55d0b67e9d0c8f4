"""A comparison of models: probabilities, odds, averages and decisions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import numpy as np

from nestcep import __version__
from nestcep.comparison.averaging import Odds, Summary, with_error
from nestcep.comparison.decision import Decision, decide
from nestcep.comparison.sensitivity import sensitivity
from nestcep.errors import Declined, InputError, unknown
from nestcep.numerics.weights import normalise
from nestcep.presentation import Presentation
from nestcep.results.evidence import IN_DOUBT, UNCHECKED, VERIFIED, Evidence
from nestcep.verification.settings import Settings

ERROR_DRAWS = 2000


@cache
def _versions(engine: str) -> dict[str, str]:
    libraries = {name: version(name) for name in (engine, "numpy", "scipy", "numba")}
    return {"nestcep": __version__, "python": python_version(), **libraries}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Mapping[str, Evidence]):
    """Each model's `Evidence` by name, with the `model_priors` (which sum to one) and how it was all run.

    A method that gives no evidences has `visits` (chains, models) instead: each chain's share of time in each model.
    """

    evidences: dict[str, Evidence]
    model_priors: dict[str, float]
    settings: dict[str, Any]
    versions: dict[str, str]
    presentation: Presentation = field(default_factory=Presentation)
    # False on MPI ranks above 0, so that a script's save() and report() write once.
    writes: bool = True
    visits: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        evidences: Mapping[str, Evidence],
        weights: Mapping[str, float],
        settings: Settings,
        visits: np.ndarray | None = None,
    ) -> "Comparison":
        """`weights` are relative model priors."""
        total = sum(weights.values())
        priors = {name: float(weight / total) for name, weight in weights.items()}
        return cls(dict(evidences), priors, asdict(settings), _versions(settings.engine), visits=visits)

    def __getitem__(self, name: str) -> Evidence:
        if name not in self.evidences:
            raise KeyError(unknown("model", name, self.evidences))
        return self.evidences[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evidences)

    def __len__(self) -> int:
        return len(self.evidences)

    @cached_property
    def log_weights(self) -> np.ndarray:
        """ln(model prior × Z), in the models' order, up to a constant if there are only visits."""
        if self.visits is not None:
            return np.log(self.visits.mean(axis=0))
        return np.array([np.log(self.model_priors[name]) + e.log_z for name, e in self.items()])

    def _shares(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities among some models, and draws (n, models) of them with each ln Z scattered by its error."""
        place, rng = {name: index for index, name in enumerate(self)}, np.random.default_rng(0)
        log_w = self.log_weights[chosen := [place[name] for name in names]]
        if self.visits is not None:  # or with the chains reweighted at random: the Bayesian bootstrap
            draws = rng.exponential(size=(ERROR_DRAWS, len(self.visits))) @ self.visits[:, chosen]
        else:
            errors = np.minimum([self[name].log_z_err for name in names], 1e3)
            draws = log_w + errors * rng.standard_normal((ERROR_DRAWS, len(names)))
            draws = np.exp(draws - draws.max(axis=1, keepdims=True))
        return normalise(log_w), draws / draws.sum(axis=1, keepdims=True)

    @cached_property
    def _all_shares(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shares(list(self))

    @cached_property
    def probabilities(self) -> dict[str, float]:
        return dict(zip(self, self._all_shares[0].tolist(), strict=True))

    @cached_property
    def probability_errors(self) -> dict[str, float]:
        return dict(zip(self, self._all_shares[1].std(axis=0).tolist(), strict=True))

    @property
    def ranked(self) -> list[Evidence]:
        """The most probable first."""
        evidences = list(self.values())
        return [evidences[index] for index in np.argsort(-self.log_weights, kind="stable")]

    @property
    def best(self) -> Evidence:
        return self.ranked[0]

    @property
    def verdict(self) -> str:
        """The worst verdict of any model that matters."""
        verdicts = {evidence.verdict for evidence in self.values()}
        return next((verdict for verdict in (*IN_DOUBT, UNCHECKED) if verdict in verdicts), VERIFIED)

    def marginal(self, label: str) -> dict[Any, tuple[float, float]]:
        """The probability of each value of a label, and its error."""
        values = np.array([evidence.labels.get(label) for evidence in self.values()], object)
        if not (present := sorted(set(values) - {None})):
            raise InputError(f"no model has the label {label!r}.")
        shares, draws = self._all_shares
        return {v: (float(shares[values == v].sum()), float(draws[:, values == v].sum(axis=1).std())) for v in present}

    def bayes_factor(self, first: str, second: str) -> Odds:
        """Z₁ / Z₂."""
        if self.visits is not None:
            shares, draws = self._shares([self[first].name, self[second].name])
            prior_odds = self.model_priors[first] / self.model_priors[second]
            return Odds(np.log(shares[0] / shares[1] / prior_odds), np.log(draws[:, 0] / draws[:, 1]).std())
        error = np.hypot(self[first].log_z_err, self[second].log_z_err) * (first != second)
        return Odds(self[first].log_z - self[second].log_z, error)

    def odds(self, first: str, second: str) -> Odds:
        """The Bayes factor times the prior odds."""
        factor = self.bayes_factor(first, second)
        return Odds(factor.log + np.log(self.model_priors[first] / self.model_priors[second]), factor.log_err)

    def average(self, name: str, *, absent: float | None = None) -> Summary:
        """The posterior of a parameter or derived quantity over all the models that have it.

        With `absent`, the other models count too, with that value: `average("slope", absent=0)`.
        """
        parts = {model: evidence.samples[name] for model, evidence in self.items() if name in evidence.samples}
        if not parts:
            raise InputError(unknown("quantity", name, {n: n for e in self.values() for n in e.samples}))
        if absent is not None:
            parts = {model: parts.get(model, np.full(1000, absent, float)) for model in self}
        summary = Summary.mixing(list(parts.values()), *self._shares(list(parts)), self.presentation.unit(name))
        return replace(summary, probability=sum(self.probabilities[model] for model in parts))

    def draw(self, size: int) -> Iterator[tuple[Evidence, np.ndarray]]:
        """About `size` posterior samples in all: each model with the rows of its samples that it contributes."""
        counts = np.diff(np.rint(size * np.cumsum([0, *self.probabilities.values()]))).astype(int)
        for evidence, count in zip(self.values(), counts, strict=True):
            if count:
                yield evidence, np.arange(count) % len(evidence.samples.array)

    def predict(self, x: Any, *, samples: int = 1000) -> Summary:
        """Each model's `predict(theta, x)`, averaged over its posterior and over the models."""
        parts = {}
        for name, evidence in self.items():
            if self.probabilities[name] > 1e-5:
                if (model := evidence.model) is None or model.predict is None:
                    raise Declined(f"model {name!r} has no predict= function. A loaded result has none.")
                parts[name] = model.predict(evidence.samples.columns(model.all_names)[:samples], x)
        return Summary.mixing(list(parts.values()), *self._shares(list(parts)))

    def decide(self, utility: Mapping[str, Mapping[str, float]]) -> Decision:
        """The choice of highest expected utility. `utility[choice][model]` is its worth if that model is true."""
        return decide(utility, list(self), *self._all_shares)

    def sensitivity(self, quantity: str | None = None, *, factors: Sequence[float] = (0.5, 2.0)) -> Any:
        """An astropy table of the probabilities and the averaged `quantity`, with each prior's width scaled."""
        from astropy.table import Table

        if quantity is not None:
            self.average(quantity)  # refuses an unknown name
        return Table(sensitivity(list(self.values()), self.log_weights, quantity, factors))

    def table(self) -> Any:
        """An astropy table with a row for each model; its `to_pandas()` gives a data frame."""
        from astropy.table import Table

        rows = [
            {"model": e.name, **e.labels, **self._numbers(e), "verdict": e.verdict}
            | ({} if e.search_reach is None else {"search_reach": e.search_reach})
            | {name: score.value for name, score in e.scores.items()}
            for e in self.values()
        ]
        return Table(rows)

    def _numbers(self, evidence: Evidence) -> dict[str, float]:
        return {
            **({"log_z": evidence.log_z, "log_z_err": evidence.log_z_err} if self.visits is None else {}),
            "probability": self.probabilities[evidence.name],
            "probability_err": self.probability_errors[evidence.name],
        }

    @cached_property
    def averaged(self) -> dict[str, Summary]:
        """The application's quantities, or else those that every model has."""
        shared = (name for name in self.best.samples if all(name in e.samples for e in self.values()))
        return {name: self.average(name) for name in self.presentation.averaged or shared}

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        models = [
            {
                "name": e.name,
                "labels": e.labels,
                **self._numbers(e),
                "verdict": e.verdict,
                "message": e.message,
                "search_reach": e.search_reach,
                "calls": e.calls,
            }
            | {
                "estimates": {
                    k: {"log_z": x.log_z, "log_z_err": x.log_z_err, **x.diagnostics} for k, x in e.estimates.items()
                }
            }
            | {"scores": {name: asdict(score) for name, score in e.scores.items()}, "declined": e.declined}
            for e in self.values()
        ]
        labels = dict.fromkeys(label for e in self.values() for label in e.labels)
        return {
            "name": self.presentation.title,
            "verdict": self.verdict,
            "models": models,
            "marginals": {label: {str(v): p for v, (p, _) in self.marginal(label).items()} for label in labels},
            "averaged": {name: summary.as_dict() for name, summary in self.averaged.items()},
            "notes": self.presentation.notes,
            "settings": self.settings,
            **self.presentation.extra,
        }

    def save(self, folder: str | Path) -> Path:
        """Write `folder`/result.h5. A different result that is already there is kept under another name."""
        from nestcep.storage.results import FILE_NAME, to_bytes, write

        return write(to_bytes(self), Path(folder)) if self.writes else Path(folder) / FILE_NAME

    def report(self, folder: str | Path) -> Path:
        """Write `folder`/report.html, and its figures as PDF files in `folder`/figures."""
        from nestcep.report import write_report

        return write_report(self, Path(folder)) if self.writes else Path(folder) / "report.html"

    def rows(self, most: int | None = None) -> list[list[str]]:
        """Text for people: a header, then a row for each model, the most probable first. Empty columns are left out."""
        shown = self.ranked[:most]
        columns = {
            "model": [e.name for e in shown],
            "ln Z": [with_error(e.log_z, e.log_z_err) for e in shown] if self.visits is None else [],
            "probability": [self._probability_text(e.name) for e in shown],
            "verdict": [e.verdict for e in shown],
            "search reach": ["" if e.search_reach is None else f"{e.search_reach:.2g}" for e in shown],
        }
        return [*map(list, zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True))]

    def _probability_text(self, name: str) -> str:
        p, error = self.probabilities[name], self.probability_errors[name]
        return f"{p:.1e}" if p < 5e-4 else f"{p:.3f} ± {error:.3f}"

    def __repr__(self) -> str:
        rows = self.rows(10)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
        lines += [f"… and {len(self) - 10} more"] * (len(self) > 10)
        return "\n".join(lines + [f"{e.name}: {e.message}" for e in self.values() if e.verdict in IN_DOUBT])

    def _repr_html_(self) -> str:
        from nestcep.report.page import notebook_table

        return notebook_table(self)
