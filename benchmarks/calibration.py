"""Are the default evidences right, and their errors honest? The exact-answer problems over many seeds.

python benchmarks/calibration.py [SEEDS [PROBLEM ...]]
"""

from common import header, on_all_cores, rms, row

import sys
from functools import cache

import numpy as np
from problems import PROBLEMS

import nestcep


@cache
def problem_named(name):
    return PROBLEMS[name]()


def run(task):
    name, seed = task
    result = nestcep.evidence(problem_named(name).model(name), seed=seed)
    miss = result.log_z - problem_named(name).log_z
    return miss, result.log_z_err, result.verdict == "verified", len(result.rounds) > 1, result.calls


def report(name, ndim, runs):
    miss, stated, verified, repeated, calls = np.array(runs).T
    worst = np.abs(miss[verified > 0]).max(initial=0)
    counts = f"{verified.sum():.0f} of {len(runs)}", f"{repeated.sum():.0f}"
    row(
        name,
        ndim,
        *counts,
        f"{worst:.3f}",
        f"{rms(miss):.4f}",
        f"{rms(miss / stated):.2f}",
        f"{np.median(calls) / 1000:.0f}k",
    )


if __name__ == "__main__":
    seeds, names = int(sys.argv[1]) if len(sys.argv) > 1 else 20, sys.argv[2:] or list(PROBLEMS)
    header(
        "problem",
        "dimensions",
        "verified",
        "needed more rounds",
        "worst error",
        "rms error",
        "rms of error / stated",
        "median calls",
    )
    results, everything = on_all_cores(run, [(name, seed) for name in names for seed in range(seeds)]), []
    for name in names:
        everything += [next(results) for _ in range(seeds)]
        report(name, problem_named(name).ndim, everything[-seeds:])
    report("all", "", everything)
