"""What nested models tell of each other: where their peaks are, and the Savage-Dickey ratio of their evidences."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from nestcep.errors import Declined, InputError
from nestcep.estimators import Estimate, savage_dickey, savage_dickey_conditional
from nestcep.estimators.posterior import distinct
from nestcep.model import Model, Target
from nestcep.results import NEGLIGIBLE, UNVERIFIED, Evidence
from nestcep.search.siblings import carry_over, unseen_peaks
from nestcep.verification.settings import Settings

NO_NEIGHBOUR = "no model in the comparison nests this one or is nested in it; say so with nests= on the larger model."
MAX_SAMPLES = 1500


def check_nests(models: Mapping[str, Model]) -> None:
    """Refuse a mistaken `nests` before any sampling is spent."""
    for model in models.values():
        for name, null in model.nests.items():
            if name in models and not callable(null):
                if not 1 <= len(null) <= 2:
                    raise InputError(f"model {model.name!r}: nests can fix one or two parameters.")
                for parameter in *null, *models[name].names:
                    model.index(parameter)


def _pairs(evidences: Mapping[str, Evidence]) -> Iterator[tuple[Evidence, Evidence]]:
    """Each larger model with each smaller one that it contains."""
    for larger in evidences.values():
        for name in larger.model.nests if larger.model else ():
            if name in evidences:
                yield larger, evidences[name]


class Neighbours:
    """Does each piece of work once for each pair of runs. `calls` is each model's count of calls, these included."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.calls: dict[str, int] = {}
        self._ratios: dict[tuple[Evidence, str], Estimate | str] = {}
        self._tried: set[tuple[Evidence, str]] = set()

    @contextmanager
    def _counting(self, evidence: Evidence) -> Iterator[Target]:
        assert evidence.model is not None
        target = Target(evidence.model, self.settings.max_calls or np.inf, self.calls[evidence.name])
        try:
            yield target
        finally:
            self.calls[evidence.name] = target.calls

    def unseen_peaks(self, evidences: Mapping[str, Evidence]) -> dict[str, np.ndarray]:
        """By model, the heavy peaks z that its run lacks and its neighbours' peaks lead to, where either has weight."""
        starts: dict[str, list[np.ndarray]] = {}
        for larger, smaller in _pairs(evidences):
            if larger.verdict == smaller.verdict == NEGLIGIBLE:
                continue
            for source, own in (smaller, larger), (larger, smaller):
                if (source, own.name) not in self._tried:
                    self._tried.add((source, own.name))
                    assert source.model and source.trail and own.model and larger.model
                    null, rng = larger.model.nests[smaller.name], self.settings.rng(source.name, own.name, "hints")
                    z = carry_over(source.model, source.trail.peaks, own.model, {} if callable(null) else null, rng)
                    starts.setdefault(own.name, []).append(z)
        unseen = {}
        for name, points in starts.items():
            own, rng = evidences[name], self.settings.rng(name, "hints")
            assert own.samples.z is not None
            with self._counting(own) as target:
                unseen[name] = unseen_peaks(target, np.vstack(points), own.samples.z, own.log_z, rng)
        return {name: z for name, z in unseen.items() if len(z)}

    def _ratio(self, larger: Evidence, smaller: Evidence) -> Estimate | str:
        """ln(Z of smaller / Z of larger), or why it cannot be had."""
        try:
            with self._counting(larger) as target:
                if not callable(null := target.model.nests[smaller.name]):
                    return savage_dickey(
                        target.model, larger.samples, null, null_model=smaller.model, max_calls=target.remaining
                    )
                theta, weights = distinct(larger.samples.columns(target.model.names)[:MAX_SAMPLES])
                return savage_dickey_conditional(null(theta), weights)
        except Declined as reason:
            return str(reason)

    def estimates(self, evidences: Mapping[str, Evidence]) -> dict[str, tuple[Estimate | str, str]]:
        """For each model that carries weight: the most precise estimate of its ln Z and the neighbour that gave it, or
        else the reason why there is none."""
        found: dict[str, tuple[Estimate | str, str]] = {
            name: (NO_NEIGHBOUR, "") for name, e in evidences.items() if e.verdict != NEGLIGIBLE
        }
        for larger, smaller in _pairs(evidences):
            for own, other, sign in (smaller, larger, 1), (larger, smaller, -1):
                if own.name not in found or other.verdict == UNVERIFIED:
                    continue
                if (larger, smaller.name) not in self._ratios:
                    self._ratios[larger, smaller.name] = self._ratio(larger, smaller)
                estimate = ratio = self._ratios[larger, smaller.name]
                if isinstance(ratio, Estimate):
                    error = float(np.hypot(other.log_z_err, ratio.log_z_err))
                    estimate = Estimate(other.log_z + sign * ratio.log_z, error, ratio.diagnostics)
                if getattr(estimate, "log_z_err", np.inf) <= getattr(found[own.name][0], "log_z_err", np.inf):
                    found[own.name] = estimate, other.name
        return found
