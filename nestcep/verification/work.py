"""What a coarse run and a full verification of one model have in common."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nestcep.densities import Density, Guide, Mixture, adapt
from nestcep.engines.run import NestedRun
from nestcep.errors import LikelihoodError
from nestcep.estimators import Estimate, Score
from nestcep.model import Model, Samples
from nestcep.model.target import Z_WALL, Draws, Target
from nestcep.numerics.weights import normalise, resample
from nestcep.results.evidence import Evidence, Round, Trail
from nestcep.search.general import GeneralSearch
from nestcep.search.interface import Search
from nestcep.search.own import OwnSearch
from nestcep.verification.plan import HINT_SHARE
from nestcep.verification.settings import Settings

# The share of a budget that goes to the points by which a checkpoint tells that the likelihood has not changed.
WITNESS_SHARE, FEWEST_WITNESSES = 0.02, 30
# So many of a model's peaks, and as many of its samples, are kept for the models that are nested with it.
HINTS = 6


@dataclass(frozen=True)
class History:
    """What a comparison already has of a model: the `calls` spent on it, points z at which other models' peaks
    led to new ones of its own (`hints`), and estimates of its ln Z made from other models (`outside`)."""

    calls: int = 0
    hints: tuple[tuple[float, ...], ...] = ()
    outside: dict[str, Estimate] = field(default_factory=dict)


class Work:
    """One model's random stream, count of calls, search, and record of rounds."""

    def __init__(self, model: Model, settings: Settings, history: History, purpose: str, witnesses: int) -> None:
        self.settings, self.history = settings, history
        self.rng = settings.rng(model.name, purpose)
        budget = settings.max_calls or np.inf
        self.witnesses = int(min(max(WITNESS_SHARE * budget, FEWEST_WITNESSES), witnesses))
        self.target = Target(model, budget - self.witnesses, history.calls)
        self.model = self.target.model
        self.rounds: list[Round] = []
        self.scores: dict[str, Score] = {}
        self.declined: dict[str, str] = {}
        self.search: Search = (GeneralSearch if self.model.explorer is None else OwnSearch)(self.target, self.rng)
        if history.hints:
            with self.target.allowing(HINT_SHARE * self.target.remaining):
                self.search.follow(np.array(history.hints), 0)

    def found_by(self, side: int | None) -> list[Density]:
        """The search's densities, or the prior if it has found nothing."""
        return self.search.densities(side) or [Guide(Mixture.standard(self.model.ndim))]

    def adapted(self, guides: list[Density], calls: float, **options: Any) -> Density:
        with self.target.allowing(calls):
            return adapt(self.target, guides, self.rng, **options)

    def samples(self, draws: Draws, size: int) -> Samples:
        """Posterior samples from weighted draws."""
        if not draws.log_w.max() > -np.inf:
            raise LikelihoodError(
                f"the likelihood of model {self.model.name!r} is -inf at almost every point that was tried. "
                "Narrow the prior to where the model is possible, or raise max_calls."
            )
        chosen = resample(normalise(draws.log_w), size, self.rng)
        return Samples.of(self.model, draws.z[chosen], draws.collapsed[chosen])

    def _trail(self, samples: Samples, draws: Draws) -> Trail:
        """The peaks for nested models to try, and ln L at some posterior samples and draws from the guide."""
        assert samples.z is not None
        z = np.vstack([samples.z[: 2 * self.witnesses // 3], self.rng.permutation(draws.z)[: self.witnesses // 3]])
        z = z[np.abs(z).max(axis=1) < Z_WALL]
        self.target.max_calls += self.witnesses
        landscape = self.search.landscape
        peaks = [landscape.peaks[index].z for index in landscape.heavy(1e-300)[:HINTS]]
        return Trail(np.vstack([*peaks, samples.z[:HINTS]]), z, self.model.fingerprint(z))

    def conclude(
        self, adopted: Estimate, verdict: str, message: str, samples: Samples, draws: Draws, run: NestedRun | None
    ) -> Evidence:
        trail = self._trail(samples, draws)
        return Evidence(
            name=self.model.name,
            labels=self.model.labels,
            log_z=adopted.log_z,
            log_z_err=adopted.log_z_err,
            verdict=verdict,
            message=message,
            rounds=self.rounds,
            samples=samples,
            run=run,
            priors=self.model.prior.describe(),
            calls=self.target.calls,
            scores=self.scores,
            declined=self.declined,
            search_reach=self.search.reach,
            trail=trail,
        )
