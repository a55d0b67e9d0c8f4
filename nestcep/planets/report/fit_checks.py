"""Checks of the fit. A verdict speaks of the integral only; these say whether a signal may be no planet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from nestcep.model import Precision
from nestcep.orbits import DAILY, YEARLY, Orbit, Periodogram, Setting
from nestcep.planets.report.detections import Detection
from nestcep.planets.report.typical_fit import TypicalFit
from nestcep.results import Listing, Panel, Trace

# A row is wild at this many errors from the fit. A note names so many.
WILD, NAMED = 5.0, 5
# The periodogram's line is at this false-alarm probability, and it is drawn as the highest peak in each of so many
# bins.
FALSE_ALARM, DRAWN = 0.01, 1500
# A signal matches a frequency within three of its errors and this many cycles over the baseline.
NEAR = 0.1
# A step matches signals if it lowers χ² by this share of what they do. Those with fewer cycles than this may be its
# parts.
STEP_SHARE, STEP_CYCLES = 0.8, 8
# An indicator with so many values has up to so many periods, each with this false-alarm probability. It matches a
# signal within half a cycle over the baseline of one, or within this share of it, since spots come and go.
FEWEST_INDICATORS, INDICATOR_PEAKS, INDICATOR_ALARM, INDICATOR_SPREAD = 12, 4, 0.01, 0.02


def instruments(fit: TypicalFit) -> list[dict[str, Any]]:
    """Each instrument's rows, and in m/s their median error, the jitter and the rms residual."""
    noise, scaled, found = fit.likelihood.noise, fit.residuals / fit.errors, []
    for index, name in enumerate(noise.instruments):
        own = noise.instrument == index
        found.append(
            {
                "name": str(name),
                "rows": int(own.sum()),
                "error": float(np.median(noise.errors[own])),
                "jitter": float(fit.settings[Setting.JITTERS + index]),
                "scatter": float(np.sqrt(np.mean(fit.residuals[own] ** 2))),
                "wild_times": noise.series.time[own & (np.abs(scaled) > WILD)].tolist(),
            }
        )
    return found


def show_instruments(found: list[dict[str, Any]], *, heavy_tails: bool) -> tuple[Listing, list[str]]:
    """A table, and a note on any wild rows."""
    rows = [
        [
            own["name"],
            str(own["rows"]),
            *(f"{own[name]:.3g}" for name in ("error", "jitter", "scatter")),
            str(len(own["wild_times"])),
        ]
        for own in found
    ]
    header = ["instrument", "rows", "median error (m/s)", "jitter (m/s)", "rms residual (m/s)", "wild rows"]
    listing = Listing("Instruments", header, rows, f"A wild row is over {WILD:g} errors from the fit, with the jitter.")
    if not (wild := sorted(time for own in found for time in own["wild_times"])):
        return listing, []
    times = ", ".join(f"{time:.3f}" for time in wild[:NAMED]) + (", …" if len(wild) > NAMED else "")
    effect = (
        "The heavy-tailed noise gives them little weight." if heavy_tails else "In Gaussian noise they pull on the fit."
    )
    return listing, [f"{len(wild)} row(s) are over {WILD:g} errors from the fit, at the times {times}. {effect}"]


def _false_alarm(grid: Periodogram, time: np.ndarray, power: Any) -> Any:
    """Baluev's (2008) bound on the chance of a peak of this power: W √z exp(−z), with W = f_max √(4π var t)."""
    width = grid.frequencies[0] * np.sqrt(4 * np.pi * np.cov(time, aweights=grid.precision.diagonal))
    return -np.expm1(-(width * np.sqrt(power) + 1) * np.exp(-power))


def residual_periodogram(fit: TypicalFit, planet: Orbit) -> tuple[dict[str, float], Panel]:
    """The highest peak in what the likely signals leave, and the panel. The power is half the fall in χ²."""
    grid, time = Periodogram(fit.likelihood, planet, fit.precision), fit.likelihood.time
    periods, power = 1 / grid.frequencies, grid.gains(grid.sums(fit.precision.weigh(fit.left[None]), 1))[0] / 2
    top, line = float(power.max()), brentq(lambda z: _false_alarm(grid, time, z) - FALSE_ALARM, 1, 100)
    alarm = _false_alarm(grid, time, top)
    starts = np.unique(
        np.searchsorted(periods, np.geomspace(periods[0], periods[-1], DRAWN)).clip(max=len(periods) - 1)
    )
    traces = [
        Trace("bars", periods[starts], np.maximum.reduceat(power, starts)),
        Trace("line", periods[[0, -1]], np.full(2, line)),
    ]
    peak = {"period": float(periods[power.argmax()]), "power": top, "false_alarm": float(alarm)}
    return peak, Panel("period (d)", "power of the residuals (Δ ln L)", traces, log_x=True)


def _calendar(signal: Detection, baseline: float) -> list[str]:
    frequencies = 1 / signal.values["period"]
    low, middle, high = np.percentile(frequencies, [16, 50, 84])
    reach = 1.5 * (high - low) + NEAR / baseline
    years = {"a year": YEARLY, "half a year": 2 * YEARLY} if baseline * YEARLY > 1 else {}
    days = ["a day"] if any(abs(middle - day) < reach + YEARLY for day in DAILY) else []
    return [name for name, frequency in years.items() if abs(middle - frequency) < reach] + days


def _best_step(fit: TypicalFit, curve: np.ndarray) -> str | None:
    """The step, in one instrument or in all, that fits nearly as well as some signals' `curve`, if there is one."""
    noise, precision = fit.likelihood.noise, fit.precision
    pulled = precision.weigh(fit.left + curve)
    best, found = STEP_SHARE * (pulled @ (fit.left + curve) - precision.weigh(fit.left) @ fit.left), None
    groups = [(f" in {name}", noise.instrument == index) for index, name in enumerate(noise.instruments)]
    for name, own in [("", noise.instrument >= 0), *groups[: len(groups) * (len(groups) > 1)]]:
        sizes = np.cumsum(precision.diagonal[own]) - np.square(np.cumsum(precision.low_rank[own], axis=0)).sum(axis=1)
        gains = (np.cumsum(pulled[own]) ** 2 / np.maximum(sizes, 1e-6 * precision.diagonal.sum()))[:-1]
        if gains.max(initial=0) > best > 0:
            before, after = noise.series.time[own][gains.argmax() :][:2]
            best, found = gains.max(), f"a step{name} between {before:.1f} and {after:.1f}"
    return found


def _indicator_frequencies(fit: TypicalFit, planet: Orbit, values: np.ndarray) -> list[float]:
    """The significant peaks of an indicator. Each is fitted before the next is sought, so that its aliases are not
    taken for peaks. Each instrument's values are replaced by the normal scores of their ranks, to tame wild ones."""
    noise, known = fit.likelihood.noise, np.isfinite(values)
    scores, groups = np.zeros(len(values)), [known & (noise.instrument == i) for i in range(len(noise.instruments))]
    for own in groups:
        _, place, counts = np.unique(values[own], return_inverse=True, return_counts=True)
        scores[own] = ndtri((np.cumsum(counts) - counts / 2) / max(own.sum(), 1))[place]
    if known.sum() < FEWEST_INDICATORS + len(groups) or not scores.any():
        return []
    precision = Precision(known.astype(float), np.empty((len(values), 0))).freed(np.array(groups, float), 1e3)
    found: list[float] = []
    while len(found) < INDICATOR_PEAKS:
        grid, pulled = Periodogram(fit.likelihood, planet, precision), precision.weigh(scores[None])
        gains, freedom = grid.gains(grid.sums(pulled, 1))[0], known.sum() - precision.low_rank.shape[1] - 3
        power = -freedom / 2 * np.log(max(1 - gains.max() / (pulled[0] @ scores), 1e-12))
        if power <= 0 or _false_alarm(grid, noise.time, power) > INDICATOR_ALARM:
            break
        found.append(float(grid.frequencies[gains.argmax()]))
        angles = 2 * np.pi * found[-1] * noise.time
        precision = precision.freed(np.array([np.cos(angles), np.sin(angles)]), 1e3)
    return found


def match_signals(
    fit: TypicalFit, signals: list[Detection], planet: Orbit, indicators: Mapping[str, np.ndarray]
) -> None:
    """Add to each signal's "matches" what else could have made it. A transit vouches for its planet. An indicator is
    searched over the periods of a further `planet`."""
    noise = fit.likelihood.noise
    slow = [np.median(signal.values["period"]) > noise.baseline / STEP_CYCLES for signal in fit.signals]
    together = _best_step(fit, fit.curves[slow].sum(axis=0)) if sum(slow) > 1 else None
    for signal, curve, is_slow in zip(fit.signals, fit.curves, slow, strict=True):
        if (step := _best_step(fit, curve) or (is_slow and together)) and not signal.details.get("transiting"):
            signal.details["matches"].append(step)
    ordered = {name: np.asarray(values, float)[noise.order] for name, values in indicators.items()}
    peaks = {name: np.array(_indicator_frequencies(fit, planet, values)) for name, values in ordered.items()}
    for signal in (signal for signal in signals if not signal.details.get("transiting")):
        own = 1 / np.median(signal.values["period"])
        reach = max(0.5 / noise.baseline, INDICATOR_SPREAD * own)
        active = [name for name, frequencies in peaks.items() if (np.abs(frequencies - own) < reach).any()]
        signal.details["matches"] += _calendar(signal, noise.baseline) + [
            f"the activity indicator {name}" for name in active
        ]
