"""Planet evidences: the EPRV3 reference table over some seeds, and false alarms in white noise.

[SEEDS=5] python benchmarks/planet_evidences.py [reference] [noise]
"""

from common import SHARED, header, on_all_cores, row

import os
import sys
from itertools import product

import numpy as np
from references import EPRV3, eprv3_system

from nestcep import planets

SEEDS = int(os.environ.get("SEEDS", 5))


def ladder(task):
    """For each count: the miss in dex, nested sampling's miss in its errors, and whether it is verified."""
    case, seed = task
    rungs, results = [], planets.analyse(eprv3_system(SHARED, *case), seed=seed).values()
    for result, reference in zip(results, EPRV3[case], strict=True):
        nested = result.estimates["nested"]
        rungs.append(
            (
                result.log_z / np.log(10) - reference,
                (nested.log_z - reference * np.log(10)) / nested.log_z_err,
                result.verdict == "verified",
            )
        )
    return rungs


def white_noise(seed):
    """The highest probability of any planet, and whether the result is verified."""
    rng = np.random.default_rng([2, seed])
    rows = int(rng.integers(40, 120))
    time, error = rng.choice(600, rows, replace=False) + rng.normal(0, 0.08, rows), rng.uniform(1, 2.5, rows)
    result = planets.analyse(
        planets.System("noise", planets.Series(time, rng.normal(0, np.hypot(error, 1.5)), error)), seed=seed
    )
    return max(
        (planet["probability"] for planet in result.presentation.extra["planets"]), default=0
    ), result.verdict == "verified"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["reference", "noise"]
    if "reference" in parts:
        header(
            "set", "priors", *(f"{count} planets" for count in range(4)), "nested alone, worst in errors", "verified"
        )
        ladders = on_all_cores(ladder, list(product(EPRV3, range(SEEDS))))
        for case in EPRV3:
            miss, nested, verified = np.array([next(ladders) for _ in range(SEEDS)]).T
            row(
                *case,
                *(f"{m[np.abs(m).argmax()]:+.3f}" for m in miss),
                f"{np.abs(nested).max():.1f}",
                f"{verified.sum():.0f} of {4 * SEEDS}",
            )
    if "noise" in parts:
        highest, verified = np.array(list(on_all_cores(white_noise, range(50)))).T
        print(
            f"\nWhite noise: {np.sum(highest > 0.9)} of 50 give a planet above 0.9; the highest is "
            f"{highest.max():.2f}; {verified.sum():.0f} verified"
        )
