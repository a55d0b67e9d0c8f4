"""CPU time to an rms error of 0.05 on the exact-answer problems: nestcep against its rivals, on one core.

    python benchmarks/speed_exact.py [CACHE.json]

dynesty and ultranest run with 200 live points, and their time is scaled by (error / 0.05)², which is how it
grows with more. That error is the one they state, unless the measured rms is over twice as large. A rival's runs
are kept in the cache, so that only nestcep is timed again.
"""

from common import header, rms, row

import json
import sys
import time
from pathlib import Path

import numpy as np
import rivals
from problems import PROBLEMS

import nestcep

TARGET, PATIENCE = 0.05, 300
SAMPLERS = {"dynesty": rivals.run_dynesty, "ultranest": rivals.run_ultranest, "nautilus": rivals.run_nautilus}
# A 200-point run has an error near 0.2, so one that outlasts this needs over five minutes for 0.05.
SHORT_RUN = 20


def repeat(once):
    """Five seeds, or as many as begin within three seconds."""
    runs = []
    while len(runs) < 5 and sum(run[2] for run in runs) < 3:
        runs.append(once(len(runs)))
    return runs


def run_nestcep(problem, seed):
    start = time.process_time()
    result = nestcep.evidence(problem.model(), seed=seed)
    return result.log_z, result.log_z_err, time.process_time() - start, result.calls


def describe(runs, problem, scales):
    """The CPU time to the target, and a table cell."""
    log_z, stated, seconds, calls = np.array(runs).T
    if np.isnan(log_z).any():
        return np.inf, f"unfinished in {seconds.max():.0f} s"
    measured = rms(log_z - problem.log_z)
    error = measured if measured > 2 * stated.mean() else stated.mean()
    needed = seconds.mean() * ((error / TARGET) ** 2 if scales or error > 2 * TARGET else 1)
    reached = f"**{needed:.3g} s**" if needed < PATIENCE else "**over 5 min**"
    return needed, f"{reached} ({seconds.mean():.1f} s, {calls.mean() / 1000:.0f}k calls, rms {measured:.3f})"


def main(cache_path):
    cache = json.loads(cache_path.read_text()) if cache_path.exists() else {}
    problems = {name: build() for name, build in PROBLEMS.items()}
    for name, p in problems.items():
        for rival, sampler in SAMPLERS.items():
            limit = SHORT_RUN
            if rival == "nautilus":  # until it has lost to another rival, or for five minutes
                limit = np.clip(
                    min(describe(cache[f"{name}/{r}"], p, True)[0] for r in ("dynesty", "ultranest")),
                    30,
                    PATIENCE,
                )
            if f"{name}/{rival}" not in cache:
                arguments = sampler, p.ndim, p.transform, p.log_likelihood, p.periodic
                cache[f"{name}/{rival}"] = repeat(lambda seed: rivals.timed(*arguments, seed, limit))  # noqa: B023
                cache_path.write_text(json.dumps(cache))
    header("problem", "nestcep", *SAMPLERS, "ratio to the best")
    ratios = []
    for name, problem in problems.items():
        own, cell = describe([run_nestcep(problem, seed) for seed in range(100, 103)], problem, False)
        others = [describe(cache[f"{name}/{rival}"], problem, rival != "nautilus") for rival in SAMPLERS]
        best = min(needed for needed, _ in others)
        ratios.append(min(best, PATIENCE) / own)
        row(name, cell, *(text for _, text in others), "> " * (best > PATIENCE) + f"{ratios[-1]:.1f}")
    print(f"\nGeometric mean {np.exp(np.mean(np.log(ratios))):.1f}, worst {min(ratios):.1f}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "rivals.json"))
