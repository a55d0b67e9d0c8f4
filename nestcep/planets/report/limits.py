"""Detection limits: the faintest planet at each period that would have been found.

A circular orbit a is added to what the likely signals leave, at many frequencies and phases. With P the precision and X
the cosine and sine, G = XᵀP X and b = XᵀP r, a fit then lowers χ² by (b + G a)ᵀ G⁻¹ (b + G a). The odds of the planet
follow by Laplace's approximation, with the scale of the noise free.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from nestcep.orbits import Orbit
from nestcep.planets.data.config import Config
from nestcep.planets.model.masses import mass_and_axis
from nestcep.planets.report.detections import LIKELY, Detections
from nestcep.planets.report.typical_fit import TypicalFit, sinusoid_fits
from nestcep.results import Chart, Listing, Panel, Trace, points

# A planet is found if it gets this probability, and one at the limit is found this often.
FOUND, RECOVERED = 0.9, 0.9
# Each factor of ten in period has so many bins, and each bin so many frequencies and phases.
BINS_PER_DECADE, FREQUENCIES, PHASES = 6, 24, 8
# The K that are tried, as multiples of the error of K where nothing else could take the signal up.
MULTIPLES = np.geomspace(2, 2000, 120)
# At this level of its prior, e is the rms of e cos ω if the prior is Rayleigh. A circular orbit wastes that much prior.
ECCENTRIC_LEVEL = 1 - np.exp(-0.5)
# The odds ignore the planet's aliases, and spare planets that take up part of it. This factor on K makes up for that
# in injections (benchmarks/planet_calibration.py).
MARGIN = 1.15
# No limit is below this quantile of the K of a doubtful signal at that period.
DOUBTFUL_LEVEL = 0.99


def _least_found(fit: TypicalFit, planet: Orbit, log_odds: float, bins: np.ndarray) -> np.ndarray:
    """For each bin between the periods `bins` (n + 1,), the K that is recovered often enough; infinite if none is."""
    time, precision, rng = fit.likelihood.time, fit.with_signals_free(), np.random.default_rng(0)
    squares = float(precision.weigh(fit.left) @ fit.left)
    freedom = min(
        squares,
        np.sum(1 - np.square(precision.low_rank).sum(axis=1) / precision.diagonal)
        if not fit.likelihood.process
        else len(time),
    )
    spread = np.sqrt(np.cov(time, aweights=precision.diagonal))
    shape = planet.eccentricity.transform([ECCENTRIC_LEVEL])[0]
    sizes, limits = MULTIPLES * np.sqrt(2 / precision.diagonal.sum()), []
    for low, high in pairwise(bins):
        periods = low * (high / low) ** ((np.arange(FREQUENCIES) + rng.random(FREQUENCIES)) / FREQUENCIES)
        pulls, grams = sinusoid_fits(time, precision, fit.left, 1 / periods)
        phases = 2 * np.pi * (np.arange(PHASES) + rng.random((FREQUENCIES, 1))) / PHASES
        added = sizes[:, None, None, None] * np.stack(
            [np.cos(phases), np.sin(phases)], axis=-1
        )  # (sizes, periods, phases, 2)
        pulled = pulls[:, None] + added @ grams
        best = pulled @ np.linalg.inv(grams)
        without = squares + np.sum(added * (pulled + pulls[:, None]), axis=-1)
        gain = (
            freedom / 2 * np.log(without / np.maximum(without - np.sum(best * pulled, axis=-1), 1e-3 * squares)) + 1e-9
        )
        size = np.linalg.norm(best, axis=-1)
        log_occam = planet.amplitude.log_density(size) - np.log(size * np.sqrt(np.linalg.det(grams))[:, None])
        log_occam += (planet.period.log_density(periods) + 2 * np.log(periods))[:, None]
        log_occam -= np.log(np.sqrt(4 * np.pi * gain) * spread * (1 + 2 * gain * shape**2))
        shares = np.mean(gain + log_occam + log_odds > np.log(FOUND / (1 - FOUND)), axis=(1, 2))
        limits.append(sizes[np.argmax(shares >= RECOVERED)] if shares.max() >= RECOVERED else np.inf)
    return MARGIN * np.array(limits)


def detection_limits(
    detections: Detections, fit: TypicalFit, planet: Orbit, odds: float, config: Config
) -> dict[str, Any]:
    """The JSON's entry, for a further `planet` with these prior `odds`. Periods end at the baseline, as signals do."""
    shortest, longest = planet.period.transform([1e-3, 1 - 1e-3])
    longest = max(min(longest, fit.likelihood.baseline), 1.5 * shortest)
    bins = np.geomspace(shortest, longest, int(np.ceil(BINS_PER_DECADE * np.log10(longest / shortest))) + 1)
    # An evidence counts every labelling, so the new planet may be any of the planets.
    count = sum(n * p for n, (p, _) in detections.result.marginal("n_planets").items()) - len(config.transiting)
    amplitudes = _least_found(fit, planet, float(np.log(odds * (count + 1))), bins)
    for signal in (signal for signal in detections.planets if signal.probability <= LIKELY):
        own = np.digitize(np.median(signal.values["period"]), bins) - 1 == np.arange(len(amplitudes))
        amplitudes[own] = np.maximum(amplitudes[own], np.quantile(signal.values["semi_amplitude"], DOUBTFUL_LEVEL))
    periods, star = np.sqrt(bins[:-1] * bins[1:]), config.stellar_mass or 1.0
    return {
        "period": periods.tolist(),
        "period_edges": bins.tolist(),
        "semi_amplitude": amplitudes.tolist(),
        "minimum_mass": mass_and_axis(periods, amplitudes, 0.0, star)[0].tolist(),
        "stellar_mass": star,
        "found_probability": FOUND,
        "recovered_share": RECOVERED,
    }


def show_limits(limits: dict[str, Any], detections: Detections, config: Config) -> tuple[Listing, Chart]:
    caption = (
        f"The data exclude a further planet above the limit: on a circular orbit, it would have been given a "
        f"probability over {FOUND} at least {RECOVERED:.0%} of the time."
    )
    if config.stellar_mass is None:
        caption += " The masses are for a star of one solar mass, and go as its mass to the power 2/3."
    edges, amplitudes, masses = (np.array(limits[name]) for name in ("period_edges", "semi_amplitude", "minimum_mass"))
    rows = [
        [f"{low:.4g} to {high:.4g}", *(f"{x:.3g}" if np.isfinite(x) else "none" for x in cells)]
        for low, high, *cells in zip(edges[:-1], edges[1:], amplitudes, masses, strict=True)
    ]
    traces = [
        Trace(
            "line",
            np.repeat(edges, 2)[1:-1],
            np.repeat(np.where(np.isfinite(masses), masses, np.nan), 2),
            label="limit",
        )
    ]
    if signals := detections.planets:
        period, size, e = (
            np.array([np.median(s.values[name]) for s in signals])
            for name in ("period", "semi_amplitude", "eccentricity")
        )
        groups = np.array(["likely signal" if signal.probability > LIKELY else "doubtful signal" for signal in signals])
        traces += points(period, mass_and_axis(period, size, e, limits["stellar_mass"])[0], 0 * period, groups)
    panel = Panel("period (d)", "m sin i (M⊕)", traces, log_x=True, log_y=True)
    charts = Chart("limits", caption, [panel])
    return Listing("Detection limits", ["period (d)", "K (m/s)", "m sin i (M⊕)"], rows, caption), charts
