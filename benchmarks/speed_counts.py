"""Beside kima: the CPU time of sampling until two seeds agree on the counts' probabilities within 0.05.

    [KIMA_PYTHON=python] python benchmarks/speed_counts.py KIMA_STEPS [NAME ...]

Each method is looked at after runs that double in length, and has agreed from the first look after which its seeds
never differ by more again. The time is the mean of the two seeds'. kima's shorter runs are the first parts of its
longest, with that run's levels, which favours it.
"""

from common import SHARED, header, on_all_cores, row

import sys
import time
from itertools import product

import numpy as np
import rival_kima

from nestcep import planets
from nestcep.orbits import search_orbits
from nestcep.planets.model.noise import Noise
from nestcep.planets.models import likelihood_of

# The survey's stars are the first five of every seventh of those on which the method was not developed.
SYSTEMS = {
    star: (SHARED / "planet-survey" / star, None) for star in ("11UMi", "HD104985", "HD162020", "HD217107", "HD5608")
}
SYSTEMS |= {"GJ 581": (SHARED / "planets/GJ581/GJ581_1_3.6M.vels", None)}
SYSTEMS |= {"HD 10180": (SHARED / "planets/HD10180/HD10180.kms.rv", "km/s")}
AGREEMENT, LOG_PRIORS = 0.05, -np.log(3) * np.arange(9)


def chains(system, seed):
    """One side's search and chains, whose proposals are fitted anew at each look."""
    likelihood = likelihood_of(system, Noise(system), 8)
    search_orbits(likelihood, LOG_PRIORS, np.random.default_rng(0), check=False)  # so that loading is not timed
    start = time.process_time()
    found = search_orbits(likelihood, LOG_PRIORS, np.random.default_rng(seed), check=bool(seed))
    for sweeps in 50 * 2 ** np.arange(7):
        odds = found.settle(int(sweeps)).visits.sum(axis=0) * np.exp(LOG_PRIORS)
        yield time.process_time() - start, odds / odds.sum()


def looks(task):
    name, method, seed = task
    system = planets.read_system(SYSTEMS[name][0], unit=SYSTEMS[name][1])
    if method == "nestcep":
        return list(chains(system, seed))
    return list(
        rival_kima.count_probabilities(Noise(system), seed, int(sys.argv[1]), (0.5 ** np.arange(6))[::-1].tolist())
    )


def agreed(first, second):
    """The time from which the seeds agree, or else the whole time; whether they do; and their last probabilities."""
    apart = [np.abs(a - b).max() > AGREEMENT for (_, a), (_, b) in zip(first, second, strict=True)]
    look = min(max((index + 1 for index, differs in enumerate(apart) if differs), default=0), len(apart) - 1)
    return (first[look][0] + second[look][0]) / 2, not apart[-1], (first[-1][1] + second[-1][1]) / 2


if __name__ == "__main__":
    names = sys.argv[2:] or list(SYSTEMS)
    runs = on_all_cores(looks, list(product(names, ("nestcep", "kima"), range(2))))
    header("star", "nestcep", "kima", "ratio", "likeliest count: nestcep", "kima")
    for name in names:
        (ours, settled, own), (theirs, done, other) = (agreed(next(runs), next(runs)) for _ in range(2))
        over = "" if done else "over "
        best = (f"{p.argmax()} ({p.max():.2f})" for p in (own, other))
        row(
            name,
            f"{'' if settled else 'over '}{ours:.1f} s",
            f"{over}{theirs:.0f} s",
            f"{over}{theirs / ours:.0f}",
            *best,
        )
