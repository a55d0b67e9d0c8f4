"""Is `verified` ever wrong? A verdict is wrong if ln Z is off by over 0.1 and by over four errors.

python benchmarks/verdicts.py cases [SEEDS]        the problems of hard_problems.py
python benchmarks/verdicts.py FIRST COUNT          new problems from generator.py, with no budget and with one
python benchmarks/verdicts.py stages FIRST COUNT   the same on the emulator, with budgets from 1,000 to 3 million
"""

from common import header, on_all_cores, rms, row

import sys
import time
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
from generator import FAMILIES, draw_budget, draw_problem
from hard_problems import CASES
from scipy.optimize import minimize
from scipy.special import ndtr

import nestcep
from nestcep.comparison.routes import MOST_PARAMETERS

COLUMNS = "verified", "provisional", "unverified", "wrong", "rms of error / stated", "median calls", "median CPU"
BASIN_CLIMBS = 3000


class Run(NamedTuple):
    verdict: str
    miss: float
    error: float
    calls: int
    seconds: float
    reach: float

    @property
    def wrong(self):
        return self.verdict == "verified" and abs(self.miss) > max(0.1, 4 * self.error)


def run(model, log_z, seed, budget, emulate=False):
    """A warning counts as a crash, and so does a call beyond the budget."""
    start = time.process_time()
    with warnings.catch_warnings(action="error"):
        found = nestcep.evidence(model, seed=seed, max_calls=budget, emulate=emulate)
    assert found.calls <= (budget or np.inf)
    seconds = time.process_time() - start
    return Run(found.verdict, found.log_z - log_z, found.log_z_err, found.calls, seconds, found.search_reach)


def report(name, runs):
    counts = (sum(r.verdict == verdict for r in runs) for verdict in COLUMNS[:3])
    pulls = [r.miss / r.error for r in runs if r.verdict == "verified" and not r.wrong]
    calls, seconds = np.median([(r.calls, r.seconds) for r in runs], axis=0)
    pull = f"{rms(pulls):.2f}" if pulls else ""
    row(name, *counts, sum(r.wrong for r in runs), pull, f"{calls / 1000:.0f}k", f"{seconds:.1f} s")


@cache
def case_named(name):
    return CASES[name][0]()


def run_case(task):
    name, seed = task
    return run(*case_named(name), seed, CASES[name][1])


def run_drawn(task):
    seed, budget = task
    problem = draw_problem(seed)
    return run(problem.model, problem.log_z, seed, budget)


def run_in_stages(seed):
    problem, budget = draw_problem(seed), round(1000 * 3000 ** np.random.default_rng([seed, 2]).random())
    return budget, run(problem.model, problem.log_z, seed, budget, emulate=True)


def stages(seeds):
    seeds, results = [seed for seed in seeds if draw_problem(seed).model.ndim <= MOST_PARAMETERS], []
    for seed, (budget, r) in zip(seeds, on_all_cores(run_in_stages, seeds), strict=True):
        print(seed, draw_problem(seed).family, budget, r, file=sys.stderr)
        results.append((budget, r))
    header("by stages", *COLUMNS)
    for low, high in (1, 10), (10, 150), (150, 3000):
        report(f"{low}k to {high}k calls", [r for budget, r in results if low <= budget / 1000 < high])
    report_provisional([r for _, r in results])


def report_provisional(runs):
    pulls = [r.miss / r.error for r in runs if r.verdict == "provisional"]
    low, high = np.sum(np.less(pulls, -4)), np.sum(np.greater(pulls, 4))
    print(f"\nProvisional and off by over four errors: {low} too low, {high} too high")


def basins(seed):
    """For each of a problem's known modes, how many of SciPy's climbs from the prior end on it."""
    problem, rng = draw_problem(seed), np.random.default_rng(0)
    model = problem.model

    def depth(z):
        """With its gradient by forward differences, in one batch."""
        points = z + np.vstack([np.zeros(len(z)), 1e-7 * np.eye(len(z))])
        values = (points**2).sum(axis=1) / 2 - np.maximum(
            model.log_likelihood(model.prior_transform(ndtr(points))), -1e10
        )
        return values[0], (values[1:] - values[0]) / 1e-7

    starts = rng.standard_normal((BASIN_CLIMBS, model.ndim))
    ends = model.prior_transform(ndtr(np.array([minimize(depth, z, jac=True, method="L-BFGS-B").x for z in starts])))
    nearest = np.linalg.norm(ends[:, None] - problem.modes, axis=2).argmin(axis=1)
    return np.bincount(nearest, minlength=len(problem.modes))


def generated(seeds):
    wrong = []
    for budgeted in False, True:
        runs = list(on_all_cores(run_drawn, [(seed, draw_budget(seed) if budgeted else None) for seed in seeds]))
        header("with a budget" if budgeted else "with no budget", *COLUMNS)
        for index, family in enumerate(FAMILIES if not budgeted else ()):
            own = [r for seed, r in zip(seeds, runs, strict=True) if seed % len(FAMILIES) == index]
            report(family.__name__.replace("_", " "), own)
        for low, high in ((5, 20), (20, 80), (80, 301)) if budgeted else ():
            own = [r for seed, r in zip(seeds, runs, strict=True) if low <= draw_budget(seed) / 1000 < high]
            report(f"{low}k to {min(high, 300)}k calls", own)
        report("all", runs)
        report_provisional(runs)
        wrong += [(seed, budgeted, r) for seed, r in zip(seeds, runs, strict=True) if r.wrong]
    header(
        "wrong: seed",
        "family",
        "dimensions",
        "budget",
        "error",
        "reach",
        f"climbs of {BASIN_CLIMBS} on the rarest mode",
    )
    for seed, budgeted, r in wrong:
        problem = draw_problem(seed)
        rarest = "no known modes" if problem.modes is None else basins(seed).min()
        budget = draw_budget(seed) if budgeted else "none"
        row(seed, problem.family, problem.model.ndim, budget, f"{r.miss:+.2f}", f"{r.reach:.2g}", rarest)


def cases(seeds):
    header("case", *COLUMNS)
    results = on_all_cores(run_case, [(name, seed) for name in CASES for seed in range(seeds)])
    for name in CASES:
        report(name, [next(results) for _ in range(seeds)])


if __name__ == "__main__":
    if sys.argv[1] == "cases":
        cases(int(sys.argv[2]) if len(sys.argv) > 2 else 20)
    elif sys.argv[1] == "stages":
        stages(range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3])))
    else:
        generated(range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])))
