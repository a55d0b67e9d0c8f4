"""From a user's keywords to settings and a runner."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from nestcep.comparison.settings import Settings
from nestcep.errors import InputError, unknown
from nestcep.parallel.runner import Runner

T = TypeVar("T")


def run_session(
    work: Callable[[Runner, Settings], T], *, jobs: int = 1, progress: bool = False, **options: Any
) -> T:
    """Call `work` with the runner and settings that the keywords of `compare` describe."""
    known = [field.name for field in fields(Settings)]
    for name in options:
        if name not in known:
            raise InputError(unknown("option", name, [*known, "jobs", "progress"]))
    settings = Settings.of(**options)
    with Runner(jobs, progress) as runner:
        return work(runner, settings)
