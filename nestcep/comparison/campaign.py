"""Deciding what effort each model of a comparison gets, and tying nested models together."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nestcep.comparison.neighbours import NO_NEIGHBOUR, Neighbours, check_nests
from nestcep.comparison.relay import Relay, duration
from nestcep.comparison.result import EvidenceComparison
from nestcep.comparison.routes import MOST_PARAMETERS, SLOW, choose_route
from nestcep.comparison.session import Session
from nestcep.errors import InputError, unknown
from nestcep.estimators import Estimate
from nestcep.model import Model
from nestcep.numerics.weights import log_sum
from nestcep.results import NEGLIGIBLE, UNVERIFIED, Evidence
from nestcep.verification.coarse import survey
from nestcep.verification.plan import FEWEST_FOR_A_MODEL
from nestcep.verification.procedure import verify
from nestcep.verification.rules import NEGLIGIBLE_ERRORS, NEGLIGIBLE_SHARE, disagreement
from nestcep.verification.work import WITNESS_SHARE, History

MAX_MODELS = 5000
# The usual rounds take about so many calls for each parameter.
USUAL_CALLS = 80_000
NOT_EMULATED = (
    f"emulate and max_seconds need a model with at most {MOST_PARAMETERS} parameters and no explorer of its own, and "
    "max_seconds needs the emulator on. Limit the model {name!r} by max_calls instead."
)
SPENT = (
    "A nested model shows that this one must be sampled again, but its budget is spent. A mode may be missing, so ln Z "
    "is a lower bound. Raise max_calls (--max-calls)."
)


class Campaign:
    """A comparison in progress. Models can be added to it in turns, as a ladder or a grid grows.

    In a `grid`, effort follows probability; otherwise every model is verified. With `emulating`, slow models go by
    stages on an emulator. The applications, whose likelihoods are quick and have searches of their own, leave it off.
    """

    def __init__(self, session: Session, *, grid: bool = False, title: str = "", emulating: bool = False) -> None:
        self.session, self.settings, self.grid, self.title = session, session.settings, grid, title
        self.models: dict[str, Model] = {}
        self.weights: dict[str, float] = {}
        self.evidences: dict[str, Evidence] = {}
        # Models that were sampled ahead of being added.
        self.sampled: dict[str, Evidence] = {}
        self.histories: dict[str, History] = {}
        self.neighbours = Neighbours(self.settings)
        self.emulating, self.emulated = emulating, list[str]()
        # The number of stages of each emulated model that was stopped before its end.
        self.stopped: dict[str, int] = {}

    def add(
        self, models: Sequence[Model], weights: Mapping[str, float] | None = None, ahead: Sequence[Model] = ()
    ) -> None:
        """Sample more models: coarsely in a grid, and otherwise in full. `weights` are relative model priors.
        Workers that would be idle sample the models `ahead`, which a later call may add."""
        names = [model.name for model in models]
        if len({*names, *self.models}) < len(names) + len(self.models):
            raise InputError(f"two models have the same name; each needs its own: {', '.join(names[:20])}.")
        if not 0 < len(names) + len(self.models) <= MAX_MODELS:
            raise InputError(f"a comparison takes 1 to {MAX_MODELS} models.")
        emulated = self.settings.emulate if isinstance(self.settings.emulate, Sequence) else ()
        for option, given in ("model_priors", weights), ("emulate", emulated), ("stages", self.settings.stages):
            for name in set(given or ()) - set(names):
                raise InputError(f"in {option}, {unknown('model', name, names)}")
        for name in names:
            self.weights[name] = 1.0 if weights is None else weights.get(name, np.nan)
            if not 0 < self.weights[name] < np.inf:
                raise InputError(f"model_priors needs a positive number for {name!r}.")
        self.models |= dict(zip(names, models, strict=True))
        check_nests(self.models)
        for model in models if self.emulating else ():
            self._choose_route(model)
        if wanted := [model for model in models if model.name not in self.sampled]:
            spare = [model for model in ahead if model.name not in self.sampled]
            wanted += spare[: max(self.session.runner.workers - len(wanted), 0)]
            self.sampled |= self._sample(survey if self.grid else verify, wanted)
        self.evidences |= {name: self.sampled.pop(name) for name in names}

    def _choose_route(self, model: Model) -> None:
        session, limited = self.session, self.session.deadline < np.inf
        route = choose_route(model, self.settings, session.checkpoints, timed_run=limited)
        self.neighbours.calls[model.name] = route.calls
        if route.emulated:
            self.emulated.append(model.name)
        elif limited or self.settings.emulates(model.name):
            raise InputError(NOT_EMULATED.format(name=model.name))
        elif route.seconds >= SLOW:
            calls = min(USUAL_CALLS * model.ndim, self.settings.max_calls or np.inf)
            text = f"A call takes {duration(route.seconds)}, so a verdict needs about {duration(calls * route.seconds)}"
            session.tell(model.name, f"{text} of one core. Set max_calls to end sooner.", unasked=True)

    def finish(self) -> EvidenceComparison:
        """Verify every model that is not negligible, and check each against its nested neighbours."""
        escalated: set[str] = set()
        while True:
            if pending := self._not_negligible() or ([] if self.stopped else self._follow_hints()):
                self._verify(pending)
                continue
            found = {} if self.stopped else self.neighbours.estimates(self.evidences)
            at_odds = {
                name: (estimate, neighbour)
                for name, (estimate, neighbour) in found.items()
                if isinstance(estimate, Estimate)
                and self.evidences[name].verdict != UNVERIFIED
                and name not in escalated
                and disagreement(self.evidences[name].estimates | {"savage_dickey": estimate})
            }
            # The neighbour's own ln Z may be at fault, if it is only coarse.
            if coarse := [other for _, other in at_odds.values() if self.evidences[other].verdict == NEGLIGIBLE]:
                self._verify(list(dict.fromkeys(coarse)))
            elif at_odds:
                escalated |= set(at_odds)
                for name, (estimate, _) in at_odds.items():
                    self._note(name, outside={"savage_dickey": estimate})
                self._verify(list(at_odds))
            else:
                break
        for name in found:
            self._record(name, found[name][0])
        self.evidences = {name: replace(e, calls=self.neighbours.calls[name]) for name, e in self.evidences.items()}
        return self.so_far()

    def so_far(self) -> EvidenceComparison:
        """Its settings hold what was decided by the clock, so that they give the same result again."""
        settings = replace(
            self.settings, emulate=self.emulated if self.emulating else None, stages=self.stopped or None
        )
        return EvidenceComparison.of(self.evidences, self.weights, settings)

    def _note(self, name: str, **changes: Any) -> None:
        self.histories[name] = replace(self.histories.get(name, History()), **changes)

    def _follow_hints(self) -> list[str]:
        """The models in which a nested neighbour's peaks lead to heavy ones that their own search missed."""
        unseen = self.neighbours.unseen_peaks(self.evidences)
        for name, z in unseen.items():
            self._note(name, hints=self.histories.get(name, History()).hints + tuple(map(tuple, z.tolist())))
        return list(unseen)

    def _verify(self, names: Sequence[str]) -> None:
        """Verify some models anew. One whose budget is spent keeps its estimates, and is unverified."""
        budget, affordable = self.settings.max_calls or np.inf, []
        for name in names:
            if budget * (1 - WITNESS_SHARE) - self.neighbours.calls[name] >= FEWEST_FOR_A_MODEL:
                affordable.append(self.models[name])
            else:
                self.evidences[name] = replace(self.evidences[name], verdict=UNVERIFIED, message=SPENT)
        self.evidences |= self._sample(verify, affordable)

    def _sample(self, function: Callable[..., Evidence], models: Sequence[Model]) -> dict[str, Evidence]:
        for model in models:
            self._note(model.name, calls=self.neighbours.calls.get(model.name, 0))
        doing = "surveying" if function is survey else "verifying"
        usual = [model for model in models if model.name not in self.emulated]
        evidences = self.session.sample(function, usual, self.title, doing, self.histories)
        relay = Relay(self.session, [model for model in models if model.name in self.emulated], self.histories)
        evidences |= relay.run()
        self.stopped |= {name: relay.stages[name] for name in relay.stopped}
        self.neighbours.calls |= {name: evidence.calls for name, evidence in evidences.items()}
        return evidences

    def _not_negligible(self) -> list[str]:
        """The coarse models that must be verified for the rest to hold under 0.1%, with each raised by five errors."""
        total = log_sum(np.array([np.log(self.weights[name]) + e.log_z for name, e in self.evidences.items()]))
        coarse = {name: e for name, e in self.evidences.items() if e.verdict == NEGLIGIBLE}
        ceilings = dict.fromkeys(coarse, np.inf)  # a coarse run that had problems sets no limit
        for name, e in coarse.items():
            if not e.rounds[-1].problems:
                ceilings[name] = np.log(self.weights[name]) + e.log_z + NEGLIGIBLE_ERRORS * e.log_z_err
        rising = sorted(ceilings, key=lambda name: ceilings[name])
        negligible = np.logaddexp.accumulate([ceilings[name] for name in rising]) - total < np.log(NEGLIGIBLE_SHARE)
        return [name for name, small in zip(rising, negligible, strict=True) if not small][::-1]

    def _record(self, name: str, estimate: Estimate | str) -> None:
        evidence = self.evidences[name]
        if "savage_dickey" in evidence.estimates:
            return
        if isinstance(estimate, Estimate):
            last = replace(evidence.rounds[-1], estimates=evidence.estimates | {"savage_dickey": estimate})
            self.evidences[name] = replace(evidence, rounds=[*evidence.rounds[:-1], last])
        elif estimate != NO_NEIGHBOUR or "savage_dickey" in self.settings.checks:
            self.evidences[name] = replace(evidence, declined=evidence.declined | {"savage_dickey": estimate})
