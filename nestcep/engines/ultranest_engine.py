"""ultranest (Buchner 2021), fed in batches."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
from ultranest import ReactiveNestedSampler
from ultranest.mlfriends import SimpleRegion

from nestcep.engines.proposals import Proposals, Stop

# Left to itself, ultranest joins COMM_WORLD and blends the models of different ranks.
ALONE = SimpleNamespace(Get_size=lambda: 1, Get_rank=lambda: 0)


class _FromProposals:
    """What ultranest asks of a step sampler."""

    nsteps = 1

    def __init__(self, proposals: Proposals) -> None:
        self.proposals = proposals

    def __next__(self, region: Any, Lmin: float, **_: Any) -> tuple[np.ndarray, np.ndarray, np.float64, int]:  # type: ignore[override]
        point, log_l = self.proposals.next_above(Lmin)
        return point, point, np.float64(log_l), 1

    def region_changed(self, log_l: np.ndarray, region: Any) -> None:
        """Draws come from the whole cube, so the region does not matter."""


@contextmanager
def _seeded_and_quiet(rng: np.random.Generator) -> Iterator[None]:
    """ultranest draws from NumPy's global state, and logs to standard output unless it has a handler."""
    state, logger, handler = np.random.get_state(), logging.getLogger("ultranest"), logging.NullHandler()  # noqa: NPY002
    np.random.seed(rng.integers(2**32))  # noqa: NPY002
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        np.random.set_state(state)  # noqa: NPY002


def run(proposals: Proposals, remainder: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Cube points, likelihoods, birth likelihoods, and whether max(L) X fell below `remainder` times Z."""
    complete = False
    with _seeded_and_quiet(proposals.rng), suppress(Stop):
        names = [f"u{index}" for index in range(proposals.guide.cube_size)]
        sampler = ReactiveNestedSampler(
            names, proposals.log_likelihood, vectorized=True, comm=ALONE, num_test_samples=0, num_bootstraps=2
        )
        sampler.stepsampler = _FromProposals(proposals)
        sampler.run(
            min_num_live_points=proposals.n_live,
            frac_remain=remainder / (1 + remainder),
            dlogz=np.inf,
            cluster_num_live_points=0,
            max_num_improvement_loops=0,
            update_interval_volume_fraction=1e-9,
            region_class=SimpleRegion,
            show_status=False,
            viz_callback=False,
        )
        complete = True
    family = [(child, -np.inf) for child in sampler.root.children]
    for node, _ in family:
        family.extend((child, node.value) for child in node.children)
    points = sampler.pointpile.getu([node.id for node, _ in family])
    return (
        points,
        np.array([node.value for node, _ in family]),
        np.array([birth for _, birth in family]),
        complete,
    )
