"""Whether the planets' probabilities and detection limits mean what they say, on the survey's observing dates.

    python benchmarks/planet_calibration.py probabilities FIRST_SEED STARS [FIGURE.png]
    python benchmarks/planet_calibration.py limits FIRST_SEED STARS

A star takes a survey star's dates, errors and instruments, and everything else from the default priors.
"""

from common import header, on_all_cores, row

import sys
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from planet_survey import STARS, SURVEY
from scipy import stats

from nestcep import planets
from nestcep.orbits import orbit_velocities

# The default priors stretch with the range of the velocities. Here they are held at their least.
PRIORS = {
    "semi_amplitude": {"modified_jeffreys": [1, 999]},
    "jitter": {"modified_jeffreys": [1, 99]},
    "trend": {"modified_jeffreys": [0.1, 300]},
}
EDGES = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 0.95, 1.001])
INJECTIONS = 4


def simulated(rng):
    """A system, and the periods of its planets."""
    real = planets.read_system(SURVEY / rng.choice(STARS), planets.Config(priors=PRIORS))
    series, odds = real.velocities, 3.0 ** -np.arange(9)
    model = planets.build_model(real, count := rng.choice(9, p=odds / odds.sum()))
    point = model.prior_transform(rng.random((1, model.ndim)))
    given = dict(zip(model.names, point[0], strict=True))
    jitter = np.array([given.get(f"jitter_{source}", given.get("jitter")) for source in series.source])
    across = 2 * (series.time - series.time.min()) / np.ptp(series.time) - 1
    trend = np.polynomial.legendre.legval(across, rng.normal(0, [0, 1, 0.5]) * given["trend_scale"])
    noise = np.hypot(series.error, jitter) * rng.standard_t(given["degrees_of_freedom"], len(series))
    values = model.predict(point, series.time)[0] + trend + noise
    return replace(real, velocities=replace(series, value=values)), np.array(
        [given[f"period_{n + 1}"] for n in range(count)]
    )


def claims(signal, periods, baseline):
    """The true planets that are at a signal's period or one of its aliases: within its window, or within three
    errors."""
    period, free = signal["period"], np.isfinite(periods)
    reach = max(0.75 / baseline, 1.5 * (1 / period["q16"] - 1 / period["q84"]))
    near = np.abs(1 / periods - 1 / period["median"]) < reach
    for alias in signal["aliases"]:
        near |= np.abs(1 / periods - 1 / alias["period"]) < 0.75 / baseline
    return np.flatnonzero(near & free)


def probabilities(seed):
    """Each signal's probability and whether it is real; each count's likewise; the verdict; and the CPU time."""
    (system, periods), start = simulated(np.random.default_rng([15, seed])), time.process_time()
    result, signals = planets.analyse(system, seed=seed), []
    counts = [(p, count == len(periods)) for count, (p, _) in result.marginal("n_planets").items()]
    for signal in sorted(result.presentation.extra["planets"], key=lambda signal: -signal["probability"]):
        real = claims(signal, periods, np.ptp(system.velocities.time))
        periods[real[:1]] = np.nan  # one planet makes only one signal real
        signals.append((signal["probability"], len(real) > 0))
    print(seed, result.verdict, f"{time.process_time() - start:.0f} s", len(periods), signals, file=sys.stderr)
    return signals, counts, result.verdict == "verified", time.process_time() - start


def curve(name, pairs, ax):
    p, real = np.array(pairs).T
    header(f"probability of a {name}", "number", "mean probability", "share that is true", "p-value")
    for low, high in pairwise(EDGES):
        if (own := (p >= low) & (p < high)).any():
            test = stats.binomtest(int(real[own].sum()), int(own.sum()), min(p[own].mean(), 1))
            row(
                f"{low:g} to {min(high, 1):g}",
                own.sum(),
                f"{p[own].mean():.3f}",
                f"{real[own].mean():.3f}",
                f"{test.pvalue:.2f}",
            )
            bar = np.abs(np.array(test.proportion_ci(0.68, "wilson"))[:, None] - real[own].mean())
            ax.errorbar(p[own].mean(), real[own].mean(), bar, fmt="o", color="#0072B2")
    ax.plot([0, 1], [0, 1], color="grey", linewidth=0.8)
    ax.set(xlabel=f"stated probability of a {name}", ylabel="share that is true")


def recoveries(seed):
    """For planets at a star's stated limits, of random periods and phases: the probability that each is given."""
    system, _ = simulated(rng := np.random.default_rng([16, seed]))
    series, found = system.velocities, []
    limits = planets.analyse(system, seed=seed, max_calls=1_000_000).presentation.extra["detection_limits"]
    for cell in rng.choice(np.flatnonzero(np.isfinite(limits["semi_amplitude"])), INJECTIONS):
        period = np.exp(rng.uniform(*np.log(limits["period_edges"][cell : cell + 2])))
        orbit = np.array([[[period, limits["semi_amplitude"][cell], 0, 0, rng.uniform(0, 2 * np.pi)]]])
        added = replace(series, value=series.value + orbit_velocities(series.time, orbit)[0])
        extra = planets.analyse(replace(system, velocities=added), seed=seed, max_calls=1_000_000).presentation.extra
        signals = extra["planets"] + (extra["drift"] or {}).get("orbits", [])
        own = [s["probability"] for s in signals if len(claims(s, np.array([period]), np.ptp(series.time)))]
        found.append(max(own, default=0))
        print(seed, len(series), f"{period:.4g} d of {np.ptp(series.time):.0f}", found[-1], file=sys.stderr)
    return found


if __name__ == "__main__":
    seeds = range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3]))
    if sys.argv[1] == "limits":
        found = np.concatenate(list(on_all_cores(recoveries, seeds)))
        print(f"{np.sum(found > 0.9)} of {len(found)} planets at the limit are given a probability above 0.9")
    else:
        signals, counts, verified, seconds = zip(*on_all_cores(probabilities, seeds), strict=True)
        figure = Figure(figsize=(7, 3.3), layout="constrained")
        for name, pairs, ax in zip(("signal", "count"), (signals, counts), figure.subplots(1, 2), strict=True):
            curve(name, [pair for star in pairs for pair in star], ax)
        print(f"\n{sum(verified)} of {len(seeds)} verified; the median takes {np.median(seconds):.1f} s")
        for path in sys.argv[4:]:
            figure.savefig(path, dpi=100)
