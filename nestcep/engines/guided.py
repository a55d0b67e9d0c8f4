"""Guided nested sampling: Z = ∫ L π = ∫ (L π / q) q, so the engine takes q as prior and L π / q as likelihood."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np

from nestcep.densities.guide import Density
from nestcep.engines.proposals import Proposals
from nestcep.engines.run import NestedRun
from nestcep.errors import InputError, unknown
from nestcep.model.target import Draws, Target

ENGINES = ("dynesty", "ultranest")
# A run stops when max(L) X is under this share of Z. The last live points are then a plain Monte Carlo sample
# of the rest, so stopping later would shrink the error little and remove no bias.
REMAINDER = 0.65


def require_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(unknown("engine", engine, ENGINES))
    if find_spec(engine) is None:
        raise InputError(f'{engine} is not installed. In the nestcep folder, run: pip install ".[{engine}]"')


def fewest_live_points(guide: Density) -> int:
    """Both engines want the live points to span the cube twice over."""
    return max(32, 2 * guide.cube_size + 1)


def run_guided(
    target: Target,
    guide: Density,
    rng: np.random.Generator,
    *,
    engine: str,
    n_live: int,
    max_calls: float,
    full: bool,
) -> tuple[NestedRun, Draws]:
    """The run, and every draw that it made. `full` runs a collapsed model on its full likelihood."""
    proposals = Proposals(target, guide, rng, n_live, max_calls, full)
    cube, log_l, births, complete = import_module(f"nestcep.engines.{engine}_engine").run(proposals, REMAINDER)
    order = np.argsort(log_l)
    with np.errstate(all="ignore"):  # the guide's far tails, which have no weight
        points = target.model.prior.from_normal(guide.transform(cube[order]))
    return NestedRun(engine, points, log_l[order], births[order], complete or proposals.settled), Draws.join(
        proposals.draws
    )
