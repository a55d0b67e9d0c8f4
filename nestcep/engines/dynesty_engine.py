"""dynesty (Speagle 2020), fed in batches."""

import math
from contextlib import suppress
from typing import Any
from unittest.mock import patch

import numpy as np
from dynesty import NestedSampler
from dynesty.internal_samplers import InternalSampler, SamplerReturn
from scipy.special import logsumexp

from nestcep.engines.proposals import Proposals, Stop


class _FromProposals(InternalSampler):
    """Hands dynesty the next point of the batch. dynesty rebuilds this from its keywords, and deep-copies it."""

    def prepare_sampler(self, loglstar: float, **_: Any) -> list[SamplerReturn]:
        point, log_l = self.input_kwargs["next_above"](loglstar)
        return [SamplerReturn(point, point, log_l, 1, [], None, None)]

    @staticmethod
    def sample(args: SamplerReturn) -> SamplerReturn:
        return args


def _log_sum(a: Any, b: Any = None, **options: Any) -> Any:
    """SciPy's, but quick for the two terms that dynesty sums at each iteration, which is most of its time."""
    if options or b is None or len(a) != 2 or not a[0] > a[1]:
        return logsumexp(a, b=b, **options)
    return a[0] + math.log(b[0] + b[1] * math.exp(a[1] - a[0]))


def run(proposals: Proposals, remainder: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Cube points, likelihoods, birth likelihoods, and whether max(L) X fell below `remainder` times Z."""
    cube = proposals.rng.random((proposals.n_live, proposals.guide.cube_size))
    sampler = NestedSampler(
        lambda point: proposals.log_likelihood(point[None])[0],
        lambda point: point,
        cube.shape[1],
        nlive=len(cube),
        bound="none",
        sample=_FromProposals(next_above=lambda threshold: proposals.next_above(threshold)),
        live_points=[cube, cube.copy(), proposals.log_likelihood(cube)],
        update_interval=10**9,
        rstate=proposals.rng.spawn(1)[0],
    )
    sampler.update_bound_if_needed(-np.inf, force=True)  # skips dynesty's opening phase, which is not batched
    dead, complete = [], False
    with suppress(Stop), patch("dynesty.utils.logsumexp", _log_sum):
        for step in sampler.sample(dlogz=np.log1p(remainder), save_bounds=False):
            dead.append((step.ustar, step.loglstar, step.worst_it))
        complete = True
    live = zip(sampler.live_u, sampler.live_logl, sampler.live_it, strict=True)
    points, log_l, born_at = map(np.array, zip(*dead, *live, strict=True))
    return points, log_l, np.where(born_at > 0, log_l[born_at - 1], -np.inf), complete
