"""Summaries of a quantity, averaged over models."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nestcep.numerics.weights import quantile, resample

AVERAGED_SAMPLES = 10_000


def with_error(value: float, error: float) -> str:
    """'241.4 ± 5.8': two figures of the error, and the value to match."""
    if not (0 < error < np.inf and np.isfinite(value)):
        return f"{value:.6g}"
    decimals = 1 - int(np.floor(np.log10(error)))
    return f"{round(value, decimals):.{max(decimals, 0)}f} ± {round(error, decimals):.{max(decimals, 0)}f}"


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A posterior: numbers for a parameter, arrays for a prediction.

    `evidence_err` is how far the errors of ln Z move the mean. `probability` is that of the models that have the
    quantity; the summary is conditional on them. `samples` are equally weighted.
    """

    mean: Any
    sd: Any
    median: Any
    q16: Any
    q84: Any
    samples: np.ndarray = field(compare=False)
    evidence_err: Any = 0.0
    probability: float = 1.0
    unit: str = ""

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None = None, **details: Any) -> "Summary":
        """From values (n,) or (n, k), and their weights (n,)."""
        weights = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
        values, weights = values[weights > 0], weights[weights > 0]
        mean = np.average(values, axis=0, weights=weights)
        sd = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=weights))
        q16, median, q84 = np.apply_along_axis(quantile, 0, values, weights, [0.158655, 0.5, 0.841345])
        chosen = resample(weights, AVERAGED_SAMPLES if values.ndim == 1 else 1000, np.random.default_rng(0))
        return cls(mean, sd, median, q16, q84, values[chosen], **details)

    @classmethod
    def mixing(cls, parts: Sequence[np.ndarray], shares: np.ndarray, draws: np.ndarray, unit: str = "") -> "Summary":
        """From each model's samples, its probability (models,), and draws (n, models) of those probabilities."""
        sizes = [len(part) for part in parts]
        weights = np.repeat(shares / sizes, sizes)
        means = np.tensordot(draws / draws.sum(axis=1, keepdims=True), [part.mean(axis=0) for part in parts], 1)
        return cls.of(np.concatenate(parts), weights, evidence_err=means.std(axis=0), unit=unit)

    def as_dict(self) -> dict[str, Any]:
        numbers = ("mean", "sd", "median", "q16", "q84", "evidence_err")
        return {name: np.asarray(getattr(self, name)).tolist() for name in numbers} | {"unit": self.unit}

    def __repr__(self) -> str:
        if np.ndim(self.mean):
            return f"<Summary of {np.size(self.mean)} values: mean, sd, median, q16, q84, samples>"
        text = f"{with_error(self.mean, self.sd)} {self.unit}".rstrip()
        if self.probability < 0.9995:
            text += f" (in models that hold {self.probability:.1%} of the probability)"
        return text


class Odds(float):
    """A Bayes factor or posterior odds. A float that also has `err`, and `log` and `log_err`, which cannot overflow."""

    log: float
    log_err: float

    def __new__(cls, log: float, log_err: float) -> "Odds":
        odds = super().__new__(cls, np.exp(log) if log < 709 else np.inf)
        odds.log, odds.log_err = float(log), float(log_err)
        return odds

    def __getnewargs__(self) -> tuple[float, float]:  # type: ignore[override]
        return self.log, self.log_err

    @property
    def err(self) -> float:
        return float(self) * self.log_err

    def __repr__(self) -> str:
        return f"{float(self):.4g} (ln = {with_error(self.log, self.log_err)})"
