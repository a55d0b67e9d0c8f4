"""dynesty (Speagle 2020), through its public interface."""

import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from dynesty import NestedSampler
from dynesty.internal_samplers import InternalSampler, SamplerReturn

from nestcep.densities.density import BATCH
from nestcep.engines.likelihood import GuidedLikelihood
from nestcep.engines.run import PlainRun
from nestcep.errors import OutOfCalls
from nestcep.model import Target
from nestcep.priors import from_cube

# dynesty's own default for uniform sampling: it widens its ellipsoid until that holds points which were left out.
BOOTSTRAPS = 5
SMALLEST_BATCH = 128


class _UniformInBatches(InternalSampler):
    """dynesty's uniform sampling within its bound, with the likelihood called on many points at a time.

    dynesty's own sampler calls it on one point at a time, which would waste a vectorised likelihood and leave all
    ranks but one idle. dynesty rebuilds this object from its keywords and copies it, so its state is in a closure.
    """

    def prepare_sampler(self, loglstar: float, nested_sampler: Any, **_: Any) -> list[SamplerReturn]:
        return [self.input_kwargs["propose"](nested_sampler.bound, loglstar)]

    @staticmethod
    def sample(args: SamplerReturn) -> SamplerReturn:
        return args


def _proposer(likelihood: GuidedLikelihood, n_live: int) -> Callable[[Any, float], SamplerReturn]:
    """A function that gives the next point within a bound, for dynesty to accept if it is above the threshold."""
    waiting: deque[tuple[np.ndarray, float]] = deque()
    rng, drawn, reported = likelihood.rng, n_live, n_live

    def propose(bound: Any, threshold: float) -> SamplerReturn:
        nonlocal drawn, reported
        while not waiting:
            size = int(min(max(drawn // 2, SMALLEST_BATCH), BATCH, max(likelihood.target.remaining, 1)))
            # Draw from the smaller of the ellipsoid and the cube, and keep what lies in both.
            cube = bound.samples(size, rstate=rng) if bound.logvol < 0 else rng.random((size, likelihood.size))
            if len(cube := cube[(bound.distance_many(cube) <= 1) & ((cube > 0) & (cube < 1)).all(axis=1)]):
                log_l, drawn = likelihood(cube), drawn + len(cube)
                waiting.extend(zip(cube[log_l > threshold], log_l[log_l > threshold].tolist(), strict=True))
        (point, value), calls, reported = waiting.popleft(), drawn - reported, drawn
        return SamplerReturn(point, point, value, calls, [], None, None)

    return propose


def run_guided(
    likelihood: GuidedLikelihood, n_live: int, iterations: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Cube points, likelihoods, birth likelihoods, and whether the calls lasted for all the `iterations`."""
    cube = likelihood.rng.random((n_live, likelihood.size))
    sampler = NestedSampler(
        lambda point: likelihood(point[None])[0],
        lambda point: point,
        likelihood.size,
        nlive=n_live,
        bound="single",
        bootstrap=BOOTSTRAPS,
        sample=_UniformInBatches(propose=_proposer(likelihood, n_live)),
        live_points=[cube, cube.copy(), likelihood(cube)],
        first_update={"min_ncall": 0, "min_eff": 100},  # its opening phase, with no bound, is not batched
        update_interval=max(2 * n_live, 3 * SMALLEST_BATCH),
        rstate=likelihood.rng.spawn(1)[0],
    )
    dead, complete = [], False
    with suppress(OutOfCalls):
        for step in islice(sampler.sample(dlogz=None, save_bounds=False), iterations):
            dead.append((step.ustar, step.loglstar, step.worst_it))
        complete = True
    live = zip(sampler.live_u, sampler.live_logl, sampler.live_it, strict=True)
    points, log_l, born_at = map(np.array, zip(*dead, *live, strict=True))
    return points, log_l, np.where(born_at > 0, log_l[born_at - 1], -np.inf), complete


def run_plain(target: Target, rng: np.random.Generator) -> PlainRun:
    """A run from the prior with all of dynesty's defaults."""

    def log_likelihood(u: np.ndarray) -> float:
        # dynesty prints an exception that passes through it. A made-up high value ends the iteration instead.
        return target.log_l(from_cube(u[None]))[0] if target.remaining >= 1 else 1e30 * (1 + rng.random())

    def stop_if_spent(*_: Any, **__: Any) -> None:
        if target.remaining < 1:
            raise OutOfCalls("a plain run needs more likelihood calls than max_calls leaves.")

    periodic = list(target.model.periodic) or None
    with warnings.catch_warnings(action="ignore"):  # its advice on settings that the user cannot change here
        sampler = NestedSampler(log_likelihood, lambda u: u, target.ndim, periodic=periodic, rstate=rng.spawn(1)[0])
        sampler.run_nested(print_func=stop_if_spent)
    found = sampler.results
    return PlainRun(from_cube(found.samples_u), found.importance_weights(), found.logz[-1], found.logzerr[-1])
