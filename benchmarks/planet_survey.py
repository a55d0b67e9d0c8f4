"""The 75 stars of the survey through the command, with default settings, each on one core.

    [SEED=0] python benchmarks/planet_survey.py [developed] [apart]

The method was developed on every second star and on `ALSO_DEVELOPED`. The others are reported `apart`.
"""

from common import SHARED, header, on_all_cores, row

import csv
import json
import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import nestcep

SURVEY, SEED = SHARED / "planet-survey", int(os.environ.get("SEED", 0))
CATALOGUE = list(csv.DictReader((SURVEY / "planets.csv").read_text().splitlines()))
STARS = sorted({entry["system"] for entry in CATALOGUE})
ALSO_DEVELOPED = {"HD40307", "HD80606"}
DEVELOPED = sorted({*STARS[::2], *ALSO_DEVELOPED})


def same_period(first, second, baseline):
    """Within half a cycle over the baseline, or within 1%."""
    return abs(1 / first - 1 / second) < max(0.5 / baseline, 0.01 / second)


def noise_factor(result):
    """ln of the Bayes factor of Student-t noise over Gaussian, by Savage-Dickey, with over 300 degrees of freedom taken
    as Gaussian. The number of samples limits it to about 7."""
    degrees = result.average("degrees_of_freedom").samples
    return np.log(np.log(1000 / 300) / np.log(500) * len(degrees) / max(np.sum(degrees > 300), 1))


def run(star):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "nestcep", "planets", SURVEY / star, "--json", "--jobs", "1"]
        start = time.perf_counter()
        done = subprocess.run([*command, "--seed", str(SEED), "--out", out], capture_output=True, check=False)
        seconds, result = time.perf_counter() - start, {"verdict": "failed", "planets": []}
        if done.stdout:
            result = json.loads(done.stdout) | {"noise_factor": noise_factor(nestcep.load(out))}
    print(star, f"{seconds:.1f} s", done.returncode, file=sys.stderr)
    return result, seconds


def survey(label, stars):
    results, secure, others = dict(zip(stars, on_all_cores(run, stars), strict=True)), [], []
    for star, (result, _) in results.items():
        listed = [entry for entry in CATALOGUE if entry["system"] == star]
        sure = [signal for signal in result["planets"] if signal["probability"] > 0.9]

        def is_it(signal, entry):
            periods = map(float, (entry["fitted_period"], entry["period"]))
            return any(same_period(signal["period"]["median"], p, float(entry["baseline"])) for p in periods)

        secure += [(star, e["period"], any(is_it(s, e) for s in sure)) for e in listed if e["secure"] == "1"]
        others += [(star, signal) for signal in sure if not any(is_it(signal, entry) for entry in listed)]
    seconds = np.array([seconds for _, seconds in results.values()])
    header("stars", "secure planets above 0.9", "verified", "median time", "nine in ten within", "longest")
    verified = sum(result["verdict"] == "verified" for result, _ in results.values())
    times = (f"{x:.1f} s" for x in np.quantile(seconds, [0.5, 0.9, 1]))
    row(label, f"{sum(found for *_, found in secure)} of {len(secure)}", f"{verified} of {len(stars)}", *times)
    print("\nMissed:", [(star, period) for star, period, found in secure if not found])
    for star, (result, _) in results.items():
        if result["verdict"] != "verified":
            print(star, result["verdict"], next((m["message"] for m in result.get("models", ()) if m["message"]), ""))
    factors = np.array([result["noise_factor"] for result, _ in results.values() if "noise_factor" in result])
    print(f"Student-t, ln Bayes factors: sum {factors.sum():.0f}, least {factors.min():.1f}, {sum(factors > 3)} over 3")
    header("star", "period (d)", "K (m/s)", "e", "probability", "matches")
    for star, signal in others:
        numbers = (f"{signal[name]['median']:.5g}" for name in ("period", "semi_amplitude", "eccentricity"))
        row(star, *numbers, f"{signal['probability']:.2f}", ", ".join(signal["matches"]))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["developed", "apart"]
    for label, stars in ("developed", DEVELOPED), ("apart", [star for star in STARS if star not in DEVELOPED]):
        if label in parts:
            survey(label, stars)
