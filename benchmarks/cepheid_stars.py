"""The default model on the 36 real stars: verdicts, cost, and distances against Gaia and Storm et al. (2011).

python benchmarks/cepheid_stars.py [gaia] [cost] [colours]
"""

from common import SHARED, header, on_all_cores, rms, row

import csv
import sys
import time

import numpy as np

from nestcep import cepheid

STARS = {star["folder"]: star for star in csv.DictReader((SHARED / "cepheids/reference.csv").read_text().splitlines())}


def analyse(task):
    """Verdict, median distance, its relative error, CPU seconds, and whether the data constrain it."""
    folder, options = task
    start = time.process_time()
    result = cepheid.analyse(SHARED / "cepheids" / folder / "star.toml", seed=0, **options)
    distance = result.average("distance_statistical")
    error = (distance.q84 - distance.q16) / (2 * distance.median)
    return (
        result.verdict,
        distance.median,
        error,
        time.process_time() - start,
        result.presentation.extra["distance_constrained"],
    )


def run(folders, **options):
    return dict(zip(folders, on_all_cores(analyse, [(folder, options) for folder in folders]), strict=True))


def against_gaia(results):
    print(f"{sum(r[0] == 'verified' for r in results.values())} of {len(results)} verified")
    print(
        "unverified:",
        [f for f, r in results.items() if r[0] != "verified"],
        "unconstrained:",
        [f for f, r in results.items() if not r[4]],
    )
    gaia = {
        f: (float(s["gaia_parallax"]), float(s["gaia_parallax_error"])) for f, s in STARS.items() if s["gaia_parallax"]
    }
    gaia = {f: (parallax / 1000, error / parallax) for f, (parallax, error) in gaia.items() if error < 0.08 * parallax}
    both = [f for f in gaia if STARS[f]["storm_distance"]]
    ours = {f: (results[f][1], results[f][2]) for f in gaia}
    storm = {f: (d := float(STARS[f]["storm_distance"]), float(STARS[f]["storm_error"]) / d) for f in both}
    header(
        "distances",
        "stars",
        "mean of ln(distance × parallax)",
        "scatter",
        "scatter that the errors predict",
        "rms in combined errors",
    )
    for name, found in (
        ("nestcep", ours),
        ("nestcep, Storm's stars", {f: ours[f] for f in both}),
        ("Storm et al. 2011", storm),
    ):
        ratios = np.array([np.log(found[f][0] * gaia[f][0]) for f in found])
        errors = np.array([np.hypot(found[f][1], gaia[f][1]) for f in found])
        scatter = ratios.std(ddof=1)
        row(
            name,
            len(found),
            f"{ratios.mean():+.3f} ± {scatter / len(found) ** 0.5:.3f}",
            f"{scatter:.1%}",
            f"{rms(errors):.1%}",
            f"{rms((ratios - ratios.mean()) / errors):.2f}",
        )


if __name__ == "__main__":
    parts, default = sys.argv[1:] or ["gaia", "cost", "colours"], run(list(STARS))
    if "gaia" in parts:
        against_gaia(default)
    if "colours" in parts:
        bands = {f: cepheid.read_star(SHARED / "cepheids" / f / "star.toml").photometry for f in STARS}
        red = run([f for f in STARS if {"K", "V-R"} <= set(bands[f]) and default[f][4]], colour="V-R")
        ratios = [np.log(r[1] / default[f][1]) for f, r in red.items() if r[4]]
        print(
            f"\nV-R against V-K on {len(ratios)} of {len(red)} stars: mean {np.mean(ratios):+.3f}, rms "
            f"{rms(ratios):.3f}",
            flush=True,
        )
    if "cost" in parts:
        costs = sorted(default, key=lambda f: default[f][3])
        basic = run(costs[len(costs) // 2 - 2 : len(costs) // 2 + 2], preset="basic")
        print(
            f"\nCPU seconds: median {np.median([r[3] for r in default.values()]):.1f}, most "
            f"{default[costs[-1]][3]:.1f} ({costs[-1]})"
        )
        print(
            "Over the basic preset, for the four stars about the median:",
            [f"{f} {default[f][3] / r[3]:.2f}" for f, r in basic.items()],
        )
