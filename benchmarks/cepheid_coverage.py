"""Does the 68% interval of distance_statistical hold the truth 68 times in 100? Simulated stars of every kind."""

from common import header, on_all_cores, row

from dataclasses import replace

import numpy as np

from nestcep import cepheid

PLACES = ("disk", "disk", "halo", "LMC")


def trial(seed):
    rng, place = np.random.default_rng([1, seed]), PLACES[seed % len(PLACES)]
    if place == "disk":
        distance = rng.uniform(500, 4000)
        latitude = np.degrees(rng.exponential(97) / distance) * (seed > 3)
    else:
        distance, latitude = (rng.uniform(2000, 15_000), rng.uniform(10, 60)) if place == "halo" else (50_000, -32.9)
    period = np.exp(rng.uniform(np.log(4), np.log(35)))
    simulation = cepheid.simulate(
        distance=distance,
        latitude=latitude,
        period=period,
        drift=rng.normal(0, 0.1 * period**2),
        sources=int(rng.integers(2, 6)),
        outliers=0.02,
        rows=tuple(rng.integers([40, 60, 30], [100, 160, 60])),
        orders=(4, 3),
        seed=seed,
    )
    # The catalogue's period is only approximate, and there is no epoch.
    result = cepheid.analyse(replace(simulation.star, period=float(f"{period:.4g}"), epoch=None), seed=seed)
    found = result.average("distance_statistical")
    return (place, found.q16 < distance < found.q84, np.log(found.median / distance), result.verdict == "verified")


if __name__ == "__main__":
    trials = list(on_all_cores(trial, range(100)))
    header("stars", "number", "verified", "truth inside the 68% interval", "mean of ln(found / true)")
    for place in "disk", "halo", "LMC", "all":
        inside, bias, verified = np.array([t[1:] for t in trials if place in (t[0], "all")]).T
        row(
            place,
            len(inside),
            int(verified.sum()),
            int(inside.sum()),
            f"{bias.mean():+.4f} ± {bias.std() / len(bias) ** 0.5:.4f}",
        )
