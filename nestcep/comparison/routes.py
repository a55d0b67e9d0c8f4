"""Which models go by stages on an emulator, and which straight to the usual rounds."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from nestcep.model import Model
from nestcep.parallel.checkpoints import Checkpoints
from nestcep.verification.settings import Settings

# A likelihood is slow from so many seconds a call. The usual rounds would then take minutes, and the emulator seconds.
SLOW = 1e-3
# Up to this budget the calls are taken to be precious, however quick they are. The usual rounds seldom verify with it.
SMALL_BUDGET = 30_000
# The emulator's trend has about 1.6 ndim² numbers, and beyond this they take too many calls and too much time.
MOST_PARAMETERS = 20
# The quicker of two trials counts, since the first may compile or load something. A vectorised one has so many points.
TRIALS, VECTORISED_POINTS = 2, 16


@dataclass(frozen=True)
class Route:
    """Whether a model is `emulated`, the `seconds` that a call takes, and the `calls` that went to timing it."""

    emulated: bool
    seconds: float = 0.0
    calls: int = 0


def _seconds_per_call(model: Model, size: int) -> float:
    seconds = []
    for z in np.random.default_rng(1).standard_normal((TRIALS, size, model.ndim)):
        theta, start = model.prior.from_normal(z), time.perf_counter()
        model.log_likelihood(theta)
        seconds.append((time.perf_counter() - start) / size)
    return min(seconds)


def choose_route(model: Model, settings: Settings, checkpoints: Checkpoints | None, *, timed_run: bool) -> Route:
    """The timing is made whatever `emulate` says, so that a run which repeats the choice also has the same calls.
    A checkpoint keeps it, so that a resumed run makes the same choice."""
    suited = model.explorer is None and model.ndim <= MOST_PARAMETERS
    if (settings.max_calls or np.inf) <= SMALL_BUDGET:
        wanted, seconds, calls = not settings.checks, 0.0, 0
    else:
        size = VECTORISED_POINTS if model.vectorized else 1
        measure = partial(_seconds_per_call, model, size)
        seconds = measure() if checkpoints is None else checkpoints.remembered(checkpoints.stem(model, "time"), measure)
        wanted, calls = seconds >= SLOW, TRIALS * size
    chosen = settings.emulates(model.name)
    return Route(suited and (wanted or timed_run if chosen is None else chosen), seconds, calls)
