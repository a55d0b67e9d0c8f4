"""Likelihood calls on the fits of slow_fits.py.

python benchmarks/speed_calls.py truths [FIT ...]                      long runs, for TRUTHS
python benchmarks/speed_calls.py budget CALLS SEEDS [FIT ...]          the error under a budget, at a target of 0.1
python benchmarks/speed_calls.py verified [FIT ...]                    the calls of a full verdict, by stages
python benchmarks/speed_calls.py rival NAME SEEDS SECONDS [FIT ...]    one of RIVALS, with a limit on its CPU time
python benchmarks/speed_calls.py ranks SECONDS                         32 processes, and a likelihood that sleeps

The fits are those in HELD_OUT, unless some are named. "developed" names the others.
"""

from common import header, on_all_cores, rms, row

import sys
import time

import numpy as np
from slow_fits import DEVELOPED, HELD_OUT, TRUTHS, model_named

import nestcep

RIVALS = {
    "nautilus-leanest": ("run_nautilus", {"n_live": 100, "n_eff": 100, "n_networks": 1}),
    "nautilus-lean": ("run_nautilus", {"n_live": 200, "n_eff": 400, "n_networks": 1}),
    "nautilus": ("run_nautilus", {"n_live": 2000, "n_eff": 10_000}),
    "dynesty": ("run_dynesty", {"n_live": 500}),
    "dynesty-lean": ("run_dynesty", {"n_live": 100}),
    "ultranest-lean": ("run_ultranest", {"n_live": 100}),
    "pocomc": ("run_pocomc", {}),
    "pyvbmc": ("run_pyvbmc", {}),
}
RANKS = 32


def ours(task):
    name, options = task
    start = time.process_time()
    found = nestcep.evidence(model_named(name), progress=False, **options)
    return found.log_z, found.log_z_err, time.process_time() - start, found.calls, found.verdict


def theirs(task):
    import rivals

    name, rival, seed, limit = task
    model, (function, options) = model_named(name), RIVALS[rival]
    problem = model.ndim, model.prior_transform, model.log_likelihood, ()
    return rivals.timed(getattr(rivals, function), *problem, seed, limit, **options)


def single_runs(fits, **options):
    header("fit", "ln Z", "error", "CPU", "calls", "verdict")
    results = on_all_cores(ours, [(name, options | {"seed": 1}) for name in fits])
    for name, (log_z, error, seconds, calls, verdict) in zip(fits, results, strict=True):
        row(name, f"{log_z:.3f}", f"{error:.3f}", f"{seconds:.0f} s", f"{calls:,}", verdict)


def budget(calls, seeds, fits):
    """The errors are those of the runs that passed their checks. The last column has every run's."""
    header("fit", "parameters", "passed", "rms error", "rms of error / stated", "worst", "most CPU", "rms of all")
    options = [{"seed": 100 + seed, "max_calls": calls, "target_error": 0.1} for seed in range(seeds)]
    results, everything = on_all_cores(ours, [(name, own) for name in fits for own in options]), []

    def report(name, ndim, runs):
        miss, error, seconds, passed = np.array(runs).T
        kept = np.flatnonzero(passed) if passed.any() else np.arange(len(runs))
        figures = rms(miss[kept]), rms((miss / error)[kept]), np.abs(miss[kept]).max()
        cells = (f"{figure:.2f}" for figure in figures)
        row(name, ndim, f"{passed.sum():.0f} of {len(runs)}", *cells, f"{seconds.max():.0f} s", f"{rms(miss):.2f}")

    for name in fits:
        runs = [next(results) for _ in options]
        runs = [(log_z - TRUTHS[name], error, cpu, verdict != "unverified") for log_z, error, cpu, _, verdict in runs]
        report(name, model_named(name).ndim, runs)
        everything += runs
    report("all", "", everything)


def rival(sampler, seeds, limit, fits):
    """A run that is out of time has no error, and its calls are those that it had made."""
    header(sampler, "calls", "errors", "stated error", "CPU")
    results = on_all_cores(theirs, [(name, sampler, seed, limit) for name in fits for seed in range(seeds)])
    for name in fits:
        log_z, error, seconds, calls = np.array([next(results) for _ in range(seeds)]).T
        misses = ", ".join(f"{miss:+.2f}" for miss in log_z - TRUTHS[name])
        row(name, f"{np.median(calls):,.0f}", misses, f"{np.median(error):.2f}", f"{np.median(seconds):.0f} s")


def ranks(seconds):
    """The efficiency is the time asleep, over the wall time of all the processes."""
    fit = model_named("transit")

    def sleeping(theta):
        time.sleep(seconds)
        return fit.log_likelihood(theta)

    model, start = nestcep.Model.from_transform("asleep", fit.names, fit.prior_transform, sleeping), time.monotonic()
    found = nestcep.evidence(model, seed=1, max_calls=3000, target_error=0.1, jobs=RANKS, spread="points")
    wall = time.monotonic() - start
    print(f"{found.calls} calls in {wall:.0f} s: {found.calls * seconds / RANKS / wall:.0%} efficient\n{found}")


def fits_named(names):
    return DEVELOPED if names == ["developed"] else names or HELD_OUT


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["truths", *names]:
            single_runs(fits_named(names), emulate=False, max_calls=1_000_000)
        case ["budget", calls, seeds, *names]:
            budget(int(calls), int(seeds), fits_named(names))
        case ["verified", *names]:
            single_runs(fits_named(names), emulate=True)
        case ["rival", sampler, seeds, limit, *names]:
            rival(sampler, int(seeds), float(limit), fits_named(names))
        case ["ranks", seconds]:
            ranks(float(seconds))
        case _:
            sys.exit(__doc__)
