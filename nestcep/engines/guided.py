"""Guided nested sampling: Z = ∫ L π = ∫ (L π / q) q, so the engine takes q as prior and L π / q as likelihood."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

import numpy as np

from nestcep.densities import Density
from nestcep.engines.likelihood import GuidedLikelihood
from nestcep.engines.run import NestedRun
from nestcep.errors import InputError, unknown
from nestcep.model import Target
from nestcep.numerics.weights import normalise

ENGINES = ("dynesty", "ultranest")
# A run goes down to the share of the cube above which this much of Z lies. Its last live points are a plain Monte
# Carlo sample of that part, so going further would shrink the error little and remove no bias.
REMAINDER = 0.45
SMALLEST_VOLUME, LARGEST_VOLUME = 0.002, 0.6
# A run to the volume X takes about this many calls times the live points over X.
CALLS_PER_POINT = 1.8


def require_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(unknown("engine", engine, ENGINES))
    if find_spec(engine) is None:
        raise InputError(f'{engine} is not installed. In the nestcep folder, run: pip install ".[{engine}]"')


def adapter(engine: str) -> ModuleType:
    """An engine's module. Each engine takes a second or two to import, so only the chosen one is."""
    return import_module(f"nestcep.engines.{engine}_engine")


def run_guided(
    target: Target,
    guide: Density,
    log_w: np.ndarray,
    rng: np.random.Generator,
    *,
    engine: str,
    n_live: int,
    full: bool,
    remainder: float = REMAINDER,
) -> NestedRun | None:
    """A run with up to `n_live` live points, sized to the calls that the target allows; None if they are too few.

    `log_w` holds the weights of earlier draws from the guide, which set how deep it goes. `full` runs a collapsed
    model on its full likelihood.
    """
    fewest = max(32, 2 * guide.cube_size + 1)  # both engines want the live points to span the cube twice over
    if target.remaining < CALLS_PER_POINT * fewest / LARGEST_VOLUME:
        return None
    heaviest = np.cumsum(np.sort(normalise(log_w))[::-1])
    volume = np.clip(np.searchsorted(heaviest, remainder) / len(log_w), SMALLEST_VOLUME, LARGEST_VOLUME)
    n_live = max(int(min(n_live, target.remaining * volume / CALLS_PER_POINT)), fewest)
    iterations = int(-n_live * np.log(max(volume, CALLS_PER_POINT * n_live / target.remaining)))
    likelihood = GuidedLikelihood(target, guide, rng, full=full)
    cube, log_l, births, complete = adapter(engine).run_guided(likelihood, n_live, iterations)
    order = np.argsort(log_l)
    with np.errstate(all="ignore"):  # the guide's far tails, which have no weight
        points = target.model.prior.from_normal(guide.transform(cube[order]))
    return NestedRun(engine, points, log_l[order], births[order], complete)
