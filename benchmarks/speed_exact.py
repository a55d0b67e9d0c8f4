"""CPU time to an rms error of 0.05 on the exact-answer problems: nestcep against its rivals.

Each core takes one problem at a time, and runs every sampler on it in turn.

    python benchmarks/speed_exact.py [CACHE_FOLDER [NAUTILUS_SECONDS]]

dynesty and ultranest run with 200 live points, and their time is scaled by (error / 0.05)², which is how it
grows with more. That error is the one they state, unless the measured rms is over twice as large. A rival's runs
are kept in the cache, so that only nestcep is timed again.
"""

from common import header, on_all_cores, rms, row

import json
import sys
import time
from functools import partial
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
    """The CPU time to the target (at least, if it is unfinished), and a table cell."""
    log_z, stated, seconds, calls = np.array(runs).T
    if np.isinf(log_z).any():
        return np.inf, "crashed"
    if np.isnan(log_z).any():
        return PATIENCE if scales else seconds.max(), f"unfinished in {seconds.max():.0f} s"
    measured = rms(log_z - problem.log_z)
    error = measured if measured > 2 * stated.mean() else stated.mean()
    needed = seconds.mean() * ((error / TARGET) ** 2 if scales or error > 2 * TARGET else 1)
    reached = f"**{needed:.3g} s**" if needed < PATIENCE else "**over 5 min**"
    return needed, f"{reached} ({seconds.mean():.1f} s, {calls.mean() / 1000:.0f}k calls, rms {measured:.3f})"


def measure(task):
    """Every sampler's runs on one problem, one after another on the same core."""
    name, folder, nautilus_limit = task
    p, path = PROBLEMS[name](), folder / f"{name}.json"
    runs = json.loads(path.read_text()) if path.exists() else {}
    for rival, sampler in SAMPLERS.items():
        limit = nautilus_limit if rival == "nautilus" else SHORT_RUN
        if rival not in runs:
            runs[rival] = repeat(
                partial(rivals.timed, sampler, p.ndim, p.transform, p.log_likelihood, p.periodic, limit=limit)
            )
            path.write_text(json.dumps(runs))
    own = describe([run_nestcep(p, seed) for seed in range(100, 103)], p, False)
    return own, [describe(runs[rival], p, rival != "nautilus") for rival in SAMPLERS]


def main(folder, nautilus_limit):
    folder.mkdir(exist_ok=True)
    header("problem", "nestcep", *SAMPLERS, "ratio to the best")
    ratios, names = [], list(PROBLEMS)[::-1]
    for name, ((own, cell), others) in zip(
        names, on_all_cores(measure, [(n, folder, nautilus_limit) for n in names]), strict=True
    ):
        best, text = min(others)
        ratios.append(min(best, PATIENCE) / own)
        row(
            name,
            cell,
            *(text for _, text in others),
            "> " * bool(best > PATIENCE or "unfinished" in text) + f"{ratios[-1]:.1f}",
        )
    print(f"\nGeometric mean {np.exp(np.mean(np.log(ratios))):.1f}, worst {min(ratios):.1f}")


if __name__ == "__main__":
    main(
        Path(sys.argv[1] if len(sys.argv) > 1 else "rival-runs"), float(sys.argv[2]) if len(sys.argv) > 2 else PATIENCE
    )
