"""Runs named tasks on an executor, and shows their progress."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from functools import partial
from typing import Any, TypeVar

from rich.progress import Progress

from nestcep.parallel.executors import SerialExecutor
from nestcep.parallel.spread import Spread

T = TypeVar("T")


def _titled(title: str, text: str) -> str:
    return f"{title}: {text}" if title else text


class Runner:
    """Either whole tasks go to the `workers`, or tasks run here in turn and their points do (`spread_points`)."""

    def __init__(self, executor: Executor, workers: int, progress: Progress, *, spread_points: bool = False) -> None:
        self.progress = progress
        # `spread_anyway` is for work that stays in this process, whatever `spread_points` says.
        self.processes = workers
        self.spread_anyway: Callable[..., Any] = partial(Spread, executor, workers) if workers > 1 else lambda f: f
        self.spread = self.spread_anyway if spread_points and workers > 1 else None
        self.executor, self.workers = (SerialExecutor(), 1) if self.spread else (executor, workers)

    def announce(self, title: str, text: str) -> None:
        self.progress.console.print(_titled(title, text))

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run one task on a worker, which keeps this process free to hand out others."""
        return self.executor.submit(function, *arguments).result()

    def each(
        self, tasks: Mapping[str, Callable[[], T]], title: str, doing: str, what: str = "model(s)"
    ) -> Iterator[tuple[str, T]]:
        """Each task's name and result as it ends. If some fail, the rest still end before the first error is raised."""
        bar = self.progress.add_task(_titled(title, doing), total=len(tasks))
        if self.progress.disable and tasks:
            self.announce(title, f"{doing} {len(tasks)} {what}")
        submitted = ((self.executor.submit(task), name) for name, task in tasks.items())
        if self.workers > 1:
            names = dict(submitted)
            submitted = ((future, names[future]) for future in as_completed(names))
        failures = []
        for future, name in submitted:
            self.progress.advance(bar)
            if (error := future.exception()) is None:
                yield name, future.result()
            else:
                subject = f"the model {name!r}" if what == "model(s)" else repr(name)
                error.add_note(f"This happened while {doing} {subject}{f' of {title}' if title else ''}.")
                failures.append(error)
        self.progress.remove_task(bar)
        for error in failures[1:10]:
            failures[0].add_note("Also: " + " ".join(line.strip() for line in traceback.format_exception_only(error)))
        if failures:
            raise failures[0]

    def together(self, jobs: Mapping[str, Callable[[], T]]) -> Iterator[tuple[str, T | BaseException]]:
        """Each job's result or error, in their order. Jobs hand out tasks of their own, so several at once keep
        every worker busy."""
        threads = ThreadPoolExecutor(self.workers + 1) if self.workers > 1 else SerialExecutor()
        futures = ((name, threads.submit(job)) for name, job in jobs.items())
        try:
            for name, future in list(futures) if self.workers > 1 else futures:
                yield name, future.exception() or future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
