"""What follows from the posteriors of several models and their probabilities: odds, averages and decisions."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from nestcep.errors import Declined, InputError, unknown
from nestcep.numerics.weights import normalise
from nestcep.results.averaging import Odds, Summary, with_error
from nestcep.results.decision import Decision, decide
from nestcep.results.evidence import IN_DOUBT, UNCHECKED, VERIFIED, Evidence, ModelFit
from nestcep.results.presentation import Presentation
from nestcep.results.sensitivity import sensitivity

Fit = TypeVar("Fit", bound=ModelFit)
# A model below this probability is left out of a prediction.
LEAST_PREDICTING = 1e-5
# A printed result lists so many models.
MOST_PRINTED = 10


@dataclass(frozen=True, repr=False, eq=False)
class ModelAverage(Mapping[str, Fit]):
    """Each model's fit by name, with the `model_priors` (which sum to one) and how it was all run."""

    fits: dict[str, Fit]
    model_priors: dict[str, float]
    settings: dict[str, Any]
    versions: dict[str, str]
    presentation: Presentation = field(default_factory=Presentation)

    @property
    @abstractmethod
    def log_weights(self) -> np.ndarray:
        """ln of the models' probabilities up to a constant, in their order."""

    @abstractmethod
    def scattered_weights(self, chosen: list[int], rng: np.random.Generator) -> np.ndarray:
        """Relative probabilities (draws, len(chosen)) of the models at these places, scattered by their errors."""

    @abstractmethod
    def bayes_factor(self, first: str, second: str) -> Odds:
        """Z₁ / Z₂."""

    def __getitem__(self, name: str) -> Fit:
        if name not in self.fits:
            raise KeyError(unknown("model", name, self.fits))
        return self.fits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def _shares(self, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities among some models, and draws (n, models) of them that show their errors."""
        place = {name: index for index, name in enumerate(self)}
        chosen = [place[name] for name in names]
        draws = self.scattered_weights(chosen, np.random.default_rng(0))
        return normalise(self.log_weights[chosen]), draws / draws.sum(axis=1, keepdims=True)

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
    def ranked(self) -> list[Fit]:
        """The most probable first."""
        fits = list(self.values())
        return [fits[index] for index in np.argsort(-self.log_weights, kind="stable")]

    @property
    def best(self) -> Fit:
        return self.ranked[0]

    @property
    def evidences(self) -> list[Evidence]:
        """The fits that have an evidence, the most probable first."""
        return [fit for fit in self.ranked if isinstance(fit, Evidence)]

    @property
    def verdict(self) -> str:
        """The worst verdict of any model that matters."""
        verdicts = {fit.verdict for fit in self.values()}
        return next((verdict for verdict in (*IN_DOUBT, UNCHECKED) if verdict in verdicts), VERIFIED)

    def marginal(self, label: str) -> dict[Any, tuple[float, float]]:
        """The probability of each value of a label, and its error."""
        values = np.array([fit.labels.get(label) for fit in self.values()], object)
        if not (present := sorted(set(values) - {None})):
            raise InputError(f"no model has the label {label!r}.")
        shares, draws = self._all_shares
        return {v: (float(shares[values == v].sum()), float(draws[:, values == v].sum(axis=1).std())) for v in present}

    def odds(self, first: str, second: str) -> Odds:
        """The Bayes factor times the prior odds."""
        factor = self.bayes_factor(first, second)
        return Odds(factor.log + np.log(self.model_priors[first] / self.model_priors[second]), factor.log_err)

    def average(self, name: str, *, absent: float | None = None) -> Summary:
        """The posterior of a parameter or derived quantity over all the models that have it.

        With `absent`, the other models count too, with that value: `average("slope", absent=0)`.
        """
        parts = {model: fit.samples[name] for model, fit in self.items() if name in fit.samples}
        if not parts:
            raise InputError(unknown("quantity", name, {n: n for e in self.values() for n in e.samples}))
        if absent is not None:
            parts = {model: parts.get(model, np.full(1000, absent, float)) for model in self}
        summary = Summary.mixing(list(parts.values()), *self._shares(list(parts)), self.presentation.unit(name))
        return replace(summary, probability=sum(self.probabilities[model] for model in parts))

    def draw(self, size: int) -> Iterator[tuple[Fit, np.ndarray]]:
        """About `size` posterior samples in all: each model with the rows of its samples that it contributes."""
        counts = np.diff(np.rint(size * np.cumsum([0, *self.probabilities.values()]))).astype(int)
        for fit, count in zip(self.values(), counts, strict=True):
            if count:
                yield fit, np.arange(count) % len(fit.samples.array)

    def predict(self, x: Any, *, samples: int = 1000) -> Summary:
        """Each model's `predict(theta, x)`, averaged over its posterior and over the models."""
        parts = {}
        for name, fit in self.items():
            if self.probabilities[name] > LEAST_PREDICTING:
                if (model := fit.model) is None or model.predict is None:
                    raise Declined(f"model {name!r} has no predict= function. A loaded result has none.")
                parts[name] = model.predict(fit.samples.columns(model.all_names)[:samples], x)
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

        columns = "log_z", "log_z_err", "probability", "probability_err", "verdict", "search_reach"
        rows = [
            {"model": entry["name"], **entry["labels"]}
            | {column: entry[column] for column in columns if entry.get(column) is not None}
            | {name: score["value"] for name, score in entry["scores"].items()}
            for entry in map(self._entry, self.values())
        ]
        return Table(rows)

    def _entry(self, fit: Fit) -> dict[str, Any]:
        share, error = self.probabilities[fit.name], self.probability_errors[fit.name]
        return fit.as_dict() | {"probability": share, "probability_err": error}

    @cached_property
    def averaged(self) -> dict[str, Summary]:
        """The application's quantities, or else those that every model has."""
        shared = (name for name in self.best.samples if all(name in e.samples for e in self.values()))
        return {name: self.average(name) for name in self.presentation.averaged or shared}

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        labels = dict.fromkeys(label for e in self.values() for label in e.labels)
        return {
            "name": self.presentation.title,
            "verdict": self.verdict,
            "models": [self._entry(fit) for fit in self.values()],
            "marginals": {label: {str(v): p for v, (p, _) in self.marginal(label).items()} for label in labels},
            "averaged": {name: summary.as_dict() for name, summary in self.averaged.items()},
            "notes": self.presentation.notes,
            "settings": self.settings,
            **self.presentation.extra,
        }

    def rows(self, most: int | None = None) -> list[list[str]]:
        """Text for people: a header, then a row for each model, the most probable first. Empty columns are left out."""
        shown, evidences = self.ranked[:most], self.evidences[:most]
        columns = {
            "model": [e.name for e in shown],
            "ln Z": [with_error(e.log_z, e.log_z_err) for e in evidences],
            "probability": [self._probability_text(e.name) for e in shown],
            "verdict": [e.verdict for e in shown],
            "search reach": ["" if e.search_reach is None else f"{e.search_reach:.2g}" for e in evidences],
        }
        return [*map(list, zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True))]

    def _probability_text(self, name: str) -> str:
        p, error = self.probabilities[name], self.probability_errors[name]
        return f"{p:.1e}" if p < 5e-4 else f"{p:.3f} ± {error:.3f}"

    def __repr__(self) -> str:
        rows = self.rows(MOST_PRINTED)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
        if len(self) > MOST_PRINTED:
            lines.append(f"… and {len(self) - MOST_PRINTED} more")
        return "\n".join(lines + [f"{e.name}: {e.message}" for e in self.values() if e.verdict in IN_DOUBT])
