"""Taking emulated models through their stages in turn, so that each has an answer whenever the run is stopped."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nestcep.comparison.routes import SLOW
from nestcep.comparison.session import Session
from nestcep.model import Model
from nestcep.parallel.checkpoints import journalled
from nestcep.results import Evidence
from nestcep.verification.conclusion import MORE_CALLS
from nestcep.verification.stages import FIRST_ANSWER_CALLS, Stages
from nestcep.verification.work import History

# On resuming, so many calls are made again to see that the likelihood has not changed.
WITNESSES = 16
MORE_TIME = "The run was stopped early, so give it more time"


class _TimeIsUp(BaseException):
    """It passes through the handlers of errors, as an interrupt does."""


def duration(seconds: float) -> str:
    """A time in its largest unit of which there are two or more, such as "3.5 hours"."""
    units = ("days", 86_400), ("hours", 3600), ("minutes", 60), ("s", 1)
    name, size = next(((name, size) for name, size in units if seconds >= 2 * size), ("ms", 1e-3))
    return f"{float(f'{seconds / size:.2g}'):g} {name}"


class Relay:
    """One turn is one stage of one model. `answers` holds each model's latest, and `stages` counts its stages.

    The emulators run in this process, and their calls are spread over all the workers.
    """

    def __init__(self, session: Session, models: Sequence[Model], histories: Mapping[str, History]) -> None:
        self.session, self.models, self.histories = session, {model.name: model for model in models}, histories
        self.answers: dict[str, Evidence] = {}
        self.stages = dict.fromkeys(self.models, 0)
        # For each model: the true calls that this run has made, and the seconds that it waited for them.
        self.spent = {name: np.zeros(2) for name in self.models}
        self.stopped: list[str] = []

    @property
    def _can_stop(self) -> bool:
        return len(self.answers) == len(self.models)

    def _clocked(self, name: str, function: Callable[..., Any], points: np.ndarray, *more: np.ndarray) -> Any:
        if (start := time.monotonic()) > self.session.deadline and self._can_stop:
            raise _TimeIsUp
        values, first = function(points, *more), not self.spent[name][0]
        self.spent[name] += len(points), time.monotonic() - start
        if first and name not in self.answers:
            self._tell(name, "a first answer", FIRST_ANSWER_CALLS)
        return values

    def _tell(self, name: str, goal: str, calls: float, so_far: str = "") -> None:
        made, seconds = map(float, self.spent[name])
        if made:  # a run that has only replayed its checkpoint has timed nothing
            cost, processes = seconds / made, self.session.runner.processes
            shared = f" when shared by {processes} processes" if processes > 1 else ""
            text = f"{so_far}A call takes {duration(cost)}{shared}, so {goal} needs about {duration(calls * cost)}."
            text += " Ctrl-C keeps the answers so far." if self._can_stop else ""
            self.session.tell(name, text, unasked=cost * processes >= SLOW)

    def _started(self, model: Model, stack: ExitStack) -> Stages:
        session = self.session
        model = model.through(session.runner.spread_anyway).through(lambda f: partial(self._clocked, model.name, f))
        if (store := session.checkpoints) is not None:
            # The name leaves out the budget and the target, so that a run with other ones finds the calls.
            stem = store.stem(model, "stages", session.settings.seed)
            model = stack.enter_context(journalled(model, stem, WITNESSES, keep=True))
        return Stages(model, session.settings, self.histories[model.name])

    def run(self) -> dict[str, Evidence]:
        """Every model's last answer. On an interrupt, or when time is up, the unfinished ones are `stopped`."""
        with ExitStack() as stack:
            works = {name: self._started(model, stack) for name, model in self.models.items()}
            going, limits = {name: work.answers() for name, work in works.items()}, self.session.settings.stages or {}
            try:
                while turns := [name for name in going if self.stages[name] < limits.get(name, np.inf)]:
                    for name in turns:
                        self.answers[name] = answer = next(going[name])
                        self.stages[name] += 1
                        if works[name].is_finished:
                            del going[name]
                        else:
                            self._report(answer, works[name])
            except (KeyboardInterrupt, _TimeIsUp):
                if not self._can_stop:
                    raise
        self.stopped = list(going)
        for name in going:
            message = self.answers[name].message.replace(MORE_CALLS, MORE_TIME)
            self.answers[name] = replace(self.answers[name], message=message, calls=works[name].target.calls)
        return {name: replace(self.answers[name], model=model) for name, model in self.models.items()}

    def _report(self, answer: Evidence, work: Stages) -> None:
        so_far = f"ln Z = {answer.log_z:.2f} ± {answer.log_z_err:.2f}, {answer.verdict}, after {answer.calls:,} calls. "
        wanted, left = work.calls_to_verify, work.target.remaining
        self._tell(answer.name, "verified" if wanted < left else "the rest of the budget", min(wanted, left), so_far)
