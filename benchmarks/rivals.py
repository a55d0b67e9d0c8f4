"""Plain dynesty, ultranest, nautilus, pocoMC and PyVBMC on a prior transform and a likelihood of arrays (n, ndim).

Each returns ln Z and its stated error. The last two are imported only when they are run, and need
`pip install pocomc pyvbmc`.
"""

import common  # noqa: F401

import logging
import signal
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import dynesty
import nautilus
import numpy as np
import ultranest
import ultranest.popstepsampler
from scipy import stats


def run_dynesty(ndim, transform, log_likelihood, periodic, seed, n_live=200, **options):
    sampler = dynesty.NestedSampler(
        lambda x: log_likelihood(x[None])[0],
        lambda u: transform(u[None])[0],
        ndim,
        nlive=n_live,
        periodic=list(periodic) or None,
        rstate=np.random.default_rng(seed),
        **options,
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1], sampler.results.logzerr[-1]


def run_ultranest(ndim, transform, log_likelihood, periodic, seed, n_live=200):
    """With its vectorised slice sampler from 10 dimensions up, where its default stalls."""
    np.random.seed(seed)  # noqa: NPY002
    logging.getLogger("ultranest").addHandler(logging.NullHandler())
    sampler = ultranest.ReactiveNestedSampler(
        [f"x{index}" for index in range(ndim)],
        lambda x: np.maximum(log_likelihood(x), -1e100),
        transform,
        wrapped_params=[index in periodic for index in range(ndim)],
        vectorized=True,
    )
    if ndim >= 10:
        steps = ultranest.popstepsampler
        sampler.stepsampler = steps.PopulationSimpleSliceSampler(100, 2 * ndim, steps.generate_mixture_random_direction)
    result = sampler.run(
        min_num_live_points=n_live, frac_remain=0.3, max_num_improvement_loops=0, show_status=False, viz_callback=False
    )
    return result["logz"], result["logzerr_single"]


def run_nautilus(ndim, transform, log_likelihood, periodic, seed, n_live=500, n_eff=400, **options):
    """Lighter than its defaults (2,000 live points, n_eff 10,000), so that it stops at an error of 0.05."""
    sampler = nautilus.Sampler(
        transform,
        log_likelihood,
        n_dim=ndim,
        n_live=n_live,
        periodic=np.array(periodic) if periodic else None,
        vectorized=True,
        pass_dict=False,
        seed=seed,
        **options,
    )
    sampler.run(n_eff=n_eff)
    return sampler.log_z, sampler.n_eff**-0.5


def run_pocomc(ndim, transform, log_likelihood, periodic, seed, n_effective=128):
    """A quarter of its default size, with as few draws for the evidence as an error of 0.1 allows."""
    import pocomc

    sampler = pocomc.Sampler(
        pocomc.Prior([stats.uniform()] * ndim),
        lambda u: log_likelihood(transform(u)),
        vectorize=True,
        n_effective=n_effective,
        n_active=n_effective // 2,
        flow="maf3",
        random_state=seed,
    )
    sampler.run(n_total=n_effective, n_evidence=1024, progress=False)
    return sampler.evidence()


def run_pyvbmc(ndim, transform, log_likelihood, periodic, seed):
    """With its defaults, from the best of 20 prior draws for each parameter. Its ln Z is a lower bound."""
    import pyvbmc

    cube, edge = np.random.default_rng(seed).uniform(0.1, 0.9, (20 * ndim, ndim)), np.ones((1, ndim))
    start = cube[[log_likelihood(transform(cube)).argmax()]]

    def log_density(u):
        return float(log_likelihood(transform(np.reshape(u, (1, ndim))))[0])

    sampler = pyvbmc.VBMC(log_density, start, 0 * edge, edge, 0.1 * edge, 0.9 * edge, {"display": "off"}, seed=seed)
    result = sampler.optimize()[1]
    return result["elbo"], result["elbo_sd"]


class OutOfTime(BaseException):
    pass


def timed(sampler, ndim, transform, log_likelihood, periodic, seed, limit, **options):
    """ln Z, stated error, CPU seconds and calls. The first two are NaN after `limit` seconds, and inf on a crash."""
    calls = 0

    def counted(x):
        nonlocal calls
        calls += len(x)
        return log_likelihood(x)

    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, limit)
    start, result = time.process_time(), (np.nan, np.nan)
    try:
        # dynesty prints the point at which it is stopped.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            result = sampler(ndim, transform, counted, periodic, seed, **options)
    except OutOfTime:
        pass
    except (AssertionError, RuntimeError, ValueError):  # as the rivals do on plateaus
        result = np.inf, np.inf
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return float(result[0]), float(result[1]), time.process_time() - start, calls
