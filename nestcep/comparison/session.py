"""From a user's keywords to the settings, workers and checkpoints of one call."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from nestcep.comparison.result import Comparison
from nestcep.errors import InputError, unknown
from nestcep.model import Model
from nestcep.parallel import mpi
from nestcep.parallel.agreement import require_same_command, require_same_inputs
from nestcep.parallel.checkpoints import PROBES, Checkpoints, run_journalled
from nestcep.parallel.executors import LocalProcesses, SerialExecutor
from nestcep.parallel.runner import Runner
from nestcep.results import Evidence
from nestcep.verification.settings import Settings
from nestcep.verification.work import History

T = TypeVar("T")
SESSION_OPTIONS = "jobs", "progress", "max_seconds", "spread", "comm", "checkpoint"
SPREADS = ("models", "points")


@dataclass(frozen=True)
class Session:
    """`precise` is whether the user gave a target error, and so wants it of every model. `progress` is the user's
    keyword, and `deadline` is the time on the monotonic clock at which emulated models stop."""

    settings: Settings
    runner: Runner
    checkpoints: Checkpoints | None = None
    precise: bool = False
    progress: bool | None = None
    deadline: float = math.inf

    def tell(self, title: str, text: str, *, unasked: bool) -> None:
        """Show a line of progress. One that the user needs is shown `unasked` too, unless progress was turned off."""
        if self.progress:
            self.runner.announce(title, text)
        elif unasked and self.progress is None:
            print(f"{title}: {text}", file=sys.stderr, flush=True)

    def keep(self, evidences: Sequence[Evidence], purpose: str) -> None:
        """Keep some evidences that were made together. Their names hold their number, so a missing one shows."""
        if (store := self.checkpoints) is None:
            return
        for evidence in evidences:
            assert evidence.model
            store.keep(store.stem(evidence.model, purpose, len(evidences), self.settings), evidence.model, evidence)

    def kept(self, models: Sequence[Model], purpose: str) -> list[Evidence]:
        """All that `keep` was given for the first of these models, or nothing if any is missing or has changed."""
        if (store := self.checkpoints) is None:
            return []
        for size in range(1, len(models) + 1):
            found = []
            for model in models[:size]:
                if (evidence := store.load(store.stem(model, purpose, size, self.settings), model)) is None:
                    break
                found.append(replace(evidence, model=model))
            if len(found) == size:
                return found
        return []

    def sample(
        self,
        function: Callable[..., Evidence],
        models: Sequence[Model],
        title: str,
        doing: str,
        histories: Mapping[str, History],
    ) -> dict[str, Evidence]:
        """`function(model, settings, history)` for each model, unless a checkpoint has the answer. Each is kept as
        soon as it ends."""
        done, tasks, stems = {}, {}, {}
        for model in models:
            history = histories[model.name]
            task: Callable[[Model], Evidence] = partial(function, settings=self.settings, history=history)
            if self.checkpoints is not None:
                stems[model.name] = stem = self.checkpoints.stem(model, function.__name__, self.settings, history)
                if kept := self.checkpoints.load(stem, model):
                    done[model.name] = kept
                    continue
                task = partial(run_journalled, self.checkpoints, task, stem)
            tasks[model.name] = partial(_on_model, task, model, self.runner.spread)
        if done:
            self.runner.announce(title, f"{len(done)} model(s) kept from an earlier run")
        by_name = {model.name: model for model in models}
        for name, evidence in self.runner.each(tasks, title, doing):
            done[name] = evidence
            if self.checkpoints is not None:
                self.checkpoints.keep(stems[name], by_name[name], evidence)
        return {name: replace(done[name], model=model) for name, model in by_name.items()}


def _on_model(task: Callable[[Model], Evidence], model: Model, spread: Callable[..., Any] | None) -> Evidence:
    return task(model.through(spread) if spread else model)


def run_session(
    work: Callable[[Session], T],
    models: Sequence[Model] = (),
    *,
    jobs: int = 1,
    progress: bool | None = None,
    max_seconds: float | None = None,
    spread: str = "models",
    comm: Any = None,
    checkpoint: str | Path | None = None,
    command_line: Sequence[str] | None = None,
    **options: Any,
) -> T:
    """Call `work` with the session that the keywords of `compare` describe.

    Under MPI only rank 0 calls it, and every rank gets the result. So the ranks must hold the same options, `models`
    and variables that `work` uses, or for a command, the same `command_line`. If they do not, all raise `InputError`.
    """
    known = [field.name for field in fields(Settings)]
    for name in options:
        if name not in known:
            raise InputError(unknown("option", name, [*known, *SESSION_OPTIONS]))
    if spread not in SPREADS:
        raise InputError(unknown("spread", spread, SPREADS))
    if not jobs >= 1:
        raise InputError(f"jobs must be 1 or more, not {jobs!r}.")
    if max_seconds is not None and not (models and max_seconds > 0):
        raise InputError("max_seconds must be positive, and is only for nestcep.evidence and nestcep.compare.")
    deadline = time.monotonic() + (max_seconds or math.inf)
    if checkpoint is not None and options.get("seed") is None:
        options["seed"] = 0  # a drawn seed could never resume
    settings = Settings.of(**options)

    def coordinate(executor: Executor, workers: int) -> T:
        with ExitStack() as stack:
            bar = stack.enter_context(_progress(bool(progress)))
            runner = Runner(executor, workers, bar, spread_points=spread == "points")
            checkpoints = None if checkpoint is None else stack.enter_context(Checkpoints(Path(checkpoint)))
            return work(
                Session(settings, runner, checkpoints, options.get("target_error") is not None, progress, deadline)
            )

    def check_ranks() -> None:
        if command_line is not None:
            require_same_command(ranks, command_line)
        else:
            given = [(name, options.get(name)) for name in known]
            require_same_inputs(ranks, [*given, ("models", models), ("the call", work)])

    # The matrices are small, so threads only slow them, and change their rounding.
    with threadpool_limits(1):
        if (ranks := mpi.find_communicator(comm)) is not None:
            result = mpi.run_on_ranks(ranks, coordinate, check_ranks)
            if not isinstance(result, Comparison):
                return result
            require_same_inputs(ranks, _in_posteriors(models, result))
            return replace(result, writes=ranks.Get_rank() == 0)  # type: ignore[return-value]
        if jobs == 1:
            return coordinate(SerialExecutor(), 1)
        with LocalProcesses(jobs) as processes:
            return coordinate(processes, jobs)


def _in_posteriors(models: Sequence[Model], result: Comparison) -> Iterator[tuple[str, object]]:
    """Each model's values at a few posterior samples. Likelihoods that differ only near a narrow peak show it there."""
    for model in models:
        if model.name in result and (z := result[model.name].samples.z) is not None:
            yield f"the likelihood of {model.name!r}", model.fingerprint(z[:PROBES])


def _progress(shown: bool) -> Progress:
    """A bar on standard error. In a log file, where nothing can be redrawn, the runner prints a line a stage."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, quiet=not shown)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    live = shown and (console.is_terminal or console.is_jupyter)
    return Progress(*columns, console=console, transient=True, redirect_stdout=Console().is_terminal, disable=not live)
