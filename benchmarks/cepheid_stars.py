"""The default model on the 36 real stars: verdicts, cost, and distances against Gaia and Storm et al. (2011).

python benchmarks/cepheid_stars.py [bisector] [priors] [colours] [cost]
"""

from common import SHARED, header, on_all_cores, rms, row

import csv
import sys
import time
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from nestcep import cepheid

STARS = {star["folder"]: star for star in csv.DictReader((SHARED / "cepheids/reference.csv").read_text().splitlines())}
PARALLAXES = {
    f: (float(s["gaia_parallax"]), float(s["gaia_parallax_error"])) for f, s in STARS.items() if s["gaia_parallax"]
}
# In arcseconds, with the relative error.
GAIA = {
    f: (parallax / 1000, error / parallax) for f, (parallax, error) in PARALLAXES.items() if error < 0.08 * parallax
}


class Found(NamedTuple):
    """`error` is relative, and `log_z` is averaged over the orders."""

    distance: float
    error: float
    verdict: str = ""
    constrained: bool = True
    seconds: float = 0
    log_z: float = 0
    traditional: dict | None = None


def analyse(task):
    folder, options = task
    start = time.process_time()
    result = cepheid.analyse(SHARED / "cepheids" / folder / "star.toml", seed=0, **options)
    distance, extra = result.average("distance_statistical"), result.presentation.extra
    return Found(
        distance.median,
        (distance.q84 - distance.q16) / (2 * distance.median),
        result.verdict,
        extra["distance_constrained"],
        time.process_time() - start,
        logsumexp(result.log_weights),
        extra["traditional"],
    )


def run(folders, **options):
    return dict(zip(folders, on_all_cores(analyse, [(folder, options) for folder in folders]), strict=True))


def against_gaia(sets):
    header(
        "distances",
        "stars",
        "mean of ln(distance × parallax)",
        "scatter",
        "scatter that the errors predict",
        "rms in combined errors",
    )
    for name, found in sets.items():
        stars = [f for f in found if f in GAIA]
        ratios = np.array([np.log(found[f].distance * GAIA[f][0]) for f in stars])
        errors = np.array([np.hypot(found[f].error, GAIA[f][1]) for f in stars])
        scatter = ratios.std(ddof=1)
        row(
            name,
            len(stars),
            f"{ratios.mean():+.3f} ± {scatter / len(stars) ** 0.5:.3f}",
            f"{scatter:.1%}",
            f"{rms(errors):.1%}",
            f"{rms((ratios - ratios.mean()) / errors):.2f}",
        )


def bisector(default):
    header("fit", "stars", "median of Bayesian / traditional distance", "median ratio of their errors")
    fits = {}
    for name in "least_squares", "bisector":
        own = {f: (r.traditional or {}).get(name) for f, r in default.items() if r.constrained}
        fits[name] = {
            f: Found(t["distance"], t["distance_err"] / t["distance"]) for f, t in own.items() if t and t["distance"]
        }
        ratios = np.median([np.divide(default[f][:2], found[:2]) for f, found in fits[name].items()], axis=0)
        row(name, len(fits[name]), f"{ratios[0]:.3f}", f"{ratios[1]:.2f}")
    against_gaia(fits)


def priors(default):
    others = {name: run(list(STARS), coefficient_prior=name) for name in ("g", "expected-posterior")}
    header("prior", "verified", "ln Z less the decaying prior's: median", "range", "stars that prefer it")
    for name, found in others.items():
        gains = np.array([found[f].log_z - default[f].log_z for f in STARS])
        verified = sum(r.verdict == "verified" for r in found.values())
        row(name, verified, f"{np.median(gains):.1f}", f"{gains.min():.1f} to {gains.max():.1f}", np.sum(gains > 0))
    against_gaia(others)


def colours(default):
    bands = {f: cepheid.read_star(SHARED / "cepheids" / f / "star.toml").photometry for f in STARS}
    red = run([f for f in STARS if {"K", "V-R"} <= set(bands[f]) and default[f].constrained], colour="V-R")
    ratios = [np.log(r.distance / default[f].distance) for f, r in red.items() if r.constrained]
    print(f"\nV-R against V-K on {len(ratios)} of {len(red)} stars: mean {np.mean(ratios):+.3f}, rms {rms(ratios):.3f}")


def cost(default):
    rising = sorted(default, key=lambda f: default[f].seconds)
    basic = run(rising[len(rising) // 2 - 2 : len(rising) // 2 + 2], preset="basic")
    median, most = np.median([r.seconds for r in default.values()]), default[rising[-1]].seconds
    print(f"\nCPU seconds: median {median:.1f}, most {most:.1f} ({rising[-1]})")
    print(
        "Over the basic preset, about the median:",
        [f"{f} {default[f].seconds / r.seconds:.2f}" for f, r in basic.items()],
    )


if __name__ == "__main__":
    default = run(list(STARS))
    print("unverified:", [f for f, r in default.items() if r.verdict != "verified"], "of", len(default))
    print("unconstrained:", [f for f, r in default.items() if not r.constrained])
    storm = {
        f: Found(float(s["storm_distance"]), float(s["storm_error"]) / float(s["storm_distance"]))
        for f, s in STARS.items()
        if s["storm_distance"]
    }
    against_gaia(
        {"nestcep": default, "nestcep, Storm's stars": {f: default[f] for f in storm}, "Storm et al. 2011": storm}
    )
    for part in bisector, cost, colours, priors:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(default)
