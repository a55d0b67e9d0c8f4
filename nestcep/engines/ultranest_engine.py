"""ultranest (Buchner 2021), with its own vectorised sampling from its own regions."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import numpy as np
from ultranest import ReactiveNestedSampler
from ultranest.mlfriends import RobustEllipsoidRegion

from nestcep.densities.density import BATCH
from nestcep.engines.likelihood import IMPOSSIBLE, GuidedLikelihood
from nestcep.engines.run import PlainRun
from nestcep.errors import OutOfCalls
from nestcep.model import Target
from nestcep.priors import from_cube

# Left to itself, ultranest joins COMM_WORLD and blends the models of different ranks.
ALONE = SimpleNamespace(Get_size=lambda: 1, Get_rank=lambda: 0)
# Each widens the region until it holds points which were left out of its fit.
BOOTSTRAPS = 10


@contextmanager
def _seeded_and_quiet(rng: np.random.Generator) -> Iterator[None]:
    """ultranest draws from NumPy's global state, and logs to standard output unless it has a handler."""
    state = np.random.get_state()  # noqa: NPY002
    logger, handler = logging.getLogger("ultranest"), logging.NullHandler()
    np.random.seed(rng.integers(2**32))  # noqa: NPY002
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sampling from region seems inefficient")
            yield
    finally:
        logger.removeHandler(handler)
        np.random.set_state(state)  # noqa: NPY002


def run_guided(
    likelihood: GuidedLikelihood, n_live: int, iterations: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Cube points, likelihoods, birth likelihoods, and whether the calls lasted for all the `iterations`."""
    complete, names = False, [f"u{index}" for index in range(likelihood.size)]
    largest_batch = int(min(BATCH, likelihood.target.remaining / 8))
    with _seeded_and_quiet(likelihood.rng), suppress(OutOfCalls):
        sampler = ReactiveNestedSampler(
            names,
            likelihood,
            vectorized=True,
            comm=ALONE,
            num_test_samples=0,
            num_bootstraps=BOOTSTRAPS,
            ndraw_min=min(128, largest_batch),
            ndraw_max=largest_batch,
        )
        sampler.run(
            min_num_live_points=n_live,
            max_iters=iterations,
            frac_remain=1e-3,
            dlogz=np.inf,
            cluster_num_live_points=0,
            max_num_improvement_loops=0,
            update_interval_volume_fraction=0.5,
            region_class=RobustEllipsoidRegion,
            show_status=False,
            viz_callback=False,
        )
        complete = True
    family = [(child, -np.inf) for child in sampler.root.children]
    for node, _ in family:
        family.extend((child, node.value) for child in node.children)
    points = sampler.pointpile.getu([node.id for node, _ in family])
    return (points, np.array([node.value for node, _ in family]), np.array([birth for _, birth in family]), complete)


def run_plain(target: Target, rng: np.random.Generator) -> PlainRun:
    """A run from the prior with all of ultranest's defaults."""

    def log_likelihood(u: np.ndarray) -> np.ndarray:
        return np.maximum(target.log_l(from_cube(u)), IMPOSSIBLE * (1 + u[:, -1]))

    wrapped = [index in target.model.periodic for index in range(target.ndim)]
    with _seeded_and_quiet(rng):
        sampler = ReactiveNestedSampler(
            list(target.model.names), log_likelihood, wrapped_params=wrapped, vectorized=True, comm=ALONE
        )
        found = sampler.run(show_status=False, viz_callback=False)
    points = found["weighted_samples"]
    return PlainRun(from_cube(points["upoints"]), points["weights"], found["logz"], found["logzerr"])
