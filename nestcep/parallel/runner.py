"""Runs named tasks and shows their progress."""

from collections.abc import Callable, Mapping
from concurrent.futures import as_completed
from contextlib import ExitStack
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from threadpoolctl import threadpool_limits

from nestcep.errors import InputError
from nestcep.parallel import ONE_THREAD

T = TypeVar("T")


class Runner(ExitStack):
    """With one job, tasks run in this process. Otherwise loky's processes take them, lambdas and closures included."""

    def __init__(self, jobs: int, progress: bool) -> None:
        super().__init__()
        if not jobs >= 1:
            raise InputError(f"jobs must be 1 or more, not {jobs!r}.")
        self.executor = None
        if jobs > 1:
            from loky import ProcessPoolExecutor

            self.executor = ProcessPoolExecutor(jobs, env=ONE_THREAD)
            self.callback(self.executor.shutdown, kill_workers=True)
        # The matrices are small, so threads only slow them, and change their rounding.
        self.enter_context(threadpool_limits(1))
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
        )
        self.progress = Progress(
            *columns, console=Console(stderr=True), redirect_stdout=False, disable=not progress
        )
        if progress:
            self.enter_context(self.progress)

    def map(
        self, function: Callable[..., T], calls: Mapping[str, tuple[Any, ...]], title: str, doing: str
    ) -> dict[str, T]:
        """`function(*arguments)` for each named call, in the calls' order."""
        bar = self.progress.add_task(f"{title}{': ' * bool(title)}{doing}", total=len(calls))
        results = {}
        if self.executor is None:
            for name, arguments in calls.items():
                results[name] = function(*arguments)
                self.progress.advance(bar)
            return results
        futures = {self.executor.submit(function, *arguments): name for name, arguments in calls.items()}
        for future in as_completed(futures):
            results[futures[future]] = future.result()
            self.progress.advance(bar)
        return {name: results[name] for name in calls}
