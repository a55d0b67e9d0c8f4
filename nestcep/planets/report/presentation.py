"""What the summary and the report say about a system."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nestcep.comparison import Comparison
from nestcep.planets.data.system import System
from nestcep.planets.model.likelihood import Likelihood
from nestcep.planets.model.nbody import Interacting
from nestcep.planets.model.noise import Noise
from nestcep.planets.model.planet_priors import planet_orbits
from nestcep.planets.report.charts import system_charts
from nestcep.planets.report.detections import LIKELY, UNITS, Detection, Detections
from nestcep.planets.report.fit_checks import (
    FALSE_ALARM,
    instruments,
    match_signals,
    residual_periodogram,
    show_instruments,
)
from nestcep.planets.report.limits import detection_limits, show_limits
from nestcep.planets.report.typical_fit import TypicalFit
from nestcep.results import Corner, Listing, Presentation, Summary, with_error

SYMBOLS = {
    "period": "period",
    "semi_amplitude": "K",
    "eccentricity": "e",
    "minimum_mass": "m sin i",
    "semi_major_axis": "a",
}
HEADINGS = {name: f"{symbol} ({UNITS[name]})" if UNITS[name] else symbol for name, symbol in SYMBOLS.items()}
# K in m/s. Thirteen Jupiters in a one-day orbit pull a late M dwarf by about this much.
STRONGEST = 8000
# A drift is reported if a term of the trend is this many standard deviations from zero.
DRIFT_SIGMAS = 4


def _signals(planets: list[Detection]) -> Listing:
    names = list(planets[0].values) if planets else []
    rows = [
        [*(with_error(s.median, (s.q84 - s.q16) / 2) for s in map(signal.summary, names)), f"{signal.probability:.3f}"]
        for signal in planets
    ]
    header = [*(HEADINGS[name] for name in names), "probability"]
    return Listing("Signals", header, rows, "Medians, and half the 68% interval.")


def _ladder(result: Comparison) -> Listing:
    rows, keplerians = [], {e.labels["n_planets"]: name for name, e in reversed(result.fits.items())}
    for name, evidence in result.items():
        count = int(evidence.labels["n_planets"])
        rival = keplerians.get(count - 1 if name == keplerians[count] else count)
        odds = [ratio(name, rival) for ratio in (result.bayes_factor, result.odds) if rival]
        cells = [with_error(o.log, o.log_err) for o in odds] or ["", ""]
        log10_z = with_error(evidence.log_z / np.log(10), evidence.log_z_err / np.log(10))
        rows.append([name, log10_z, *cells, f"{result.model_priors[name]:.3g}"])
    header = ["model", "log₁₀ Z", "ln Bayes factor", "ln posterior odds", "prior"]
    caption = "Each against one planet fewer."
    if len(keplerians) < len(result):
        caption += " Interacting planets are against as many Keplerians."
    return Listing("Evidence ladder", header, rows, caption)


def _drift(detections: Detections, result: Comparison) -> dict[str, object] | None:
    """A change slower than the baseline, whether the trend or a long orbit took it up."""
    slow = [signal for signal in detections.drifts if signal.probability > LIKELY]
    terms = [result.average(name) for name in detections.noise.linear if name.startswith("trend_")]
    if not slow and not any(abs(term.mean) > DRIFT_SIGMAS * term.sd for term in terms):
        return None
    return {"baseline": detections.noise.baseline, "orbits": [signal.as_dict() for signal in slow]}


def _interaction(likelihoods: Mapping[str, Likelihood], result: Comparison) -> dict[str, Any] | None:
    """For the most probable interacting model: its Bayes factor over as many Keplerians, and the inclination."""
    best = next((e for e in result.ranked if isinstance(likelihoods[e.name], Interacting)), None)
    if best is None:
        return None
    factor = result.bayes_factor(best.name, next(name for name, e in result.items() if e.labels == best.labels))
    inclination = Summary.of(np.degrees(np.arccos(best.samples["cos_inclination"])), unit="deg")
    return {
        "model": best.name,
        "log_bayes_factor": factor.log,
        "log_bayes_factor_err": factor.log_err,
        "inclination": inclination.as_dict(),
    }


def _interaction_note(found: dict[str, Any]) -> str:
    factor, inclination = with_error(found["log_bayes_factor"], found["log_bayes_factor_err"]), found["inclination"]
    return (
        f"ln Bayes factor of {found['model']} over Keplerians: {factor}. Their inclination is "
        f"{inclination['q16']:.0f}° to {inclination['q84']:.0f}° (68%), and their elements osculate at the epoch."
    )


def _notes(detections: Detections, drift: dict[str, object] | None) -> list[str]:
    notes = []
    if drift:
        counted = " One Keplerian of the count stands for it." if drift["orbits"] else ""
        notes.append(
            f"There is a slow drift, longer than the baseline of {detections.noise.baseline:.0f} d. "
            f"The drift is not listed as a planet.{counted}"
        )
    for signal in detections.planets + detections.drifts:
        if signal.details["matches"] and signal.probability > LIKELY:
            period, matches = np.median(signal.values["period"]), " and ".join(signal.details["matches"])
            notes.append(f"The signal at {period:.5g} d matches {matches}, so it may be no planet.")
    for signal in detections.planets:
        details, period = signal.details, np.median(signal.values["period"])
        if rivals := [f"{a['period']:.5g} d ({a['probability']:.2f})" for a in details["aliases"]]:
            notes.append(f"The signal at {period:.5g} d may instead be at its alias {' or '.join(rivals)}.")
        if (amplitude := np.median(signal.values["semi_amplitude"])) > STRONGEST:
            notes.append(f"At {period:.5g} d, K is {amplitude:.0f} m/s, too much for a planet. Check the unit.")
        if details.get("transiting"):
            factor = details["log_bayes_factor"]
            strength = "K = 0 is far outside the posterior"
            if factor is not None:
                strength = f"ln Bayes factor for K > 0: {with_error(factor, details['log_bayes_factor_err'])}"
            measured = "measured" if details["mass_measured"] else "not measured"
            notes.append(f"The mass of {details['name']} is {measured} ({strength}).")
    return notes


def _labels(noise: Noise) -> dict[str, list[str]]:
    units = {"gp_period": "d", "gp_decay": "d", "gp_smoothness": "", "degrees_of_freedom": ""}
    labels = {}
    for name in [*noise.sampled, *noise.linear]:
        words = re.sub(r"^trend (\d)", r"trend, Legendre term \1", re.sub("^gp", "GP", name).replace("_", " ", 1))
        labels[name] = ["degrees of freedom" if name == "degrees_of_freedom" else words, units.get(name, "m/s")]
    return labels


def present(
    system: System, likelihoods: Mapping[str, Likelihood], result: Comparison, odds: float, notes: list[str]
) -> Presentation:
    """`odds` are the prior odds of one planet more than the most probable count."""
    detections = Detections(likelihoods, result, system.config)
    likely = [signal for signal in detections.planets if signal.probability > LIKELY]
    config, fit = system.config, TypicalFit.of(detections)
    further = planet_orbits(config, detections.noise, len(config.transiting) + len(config.period_windows) + 1)[-1]
    match_signals(fit, detections.planets + detections.drifts, further, {**system.indicators, **system.regressors})
    limits = detection_limits(detections, fit, further, odds, config)
    limits_table, limits_chart = show_limits(limits, detections, config)
    instruments_table, wild = show_instruments(scatters := instruments(fit), heavy_tails=config.heavy_tails)
    peak, periodogram = residual_periodogram(fit, further)
    drift = _drift(detections, result)
    labels = _labels(detections.noise)
    notes = [*system.notes, *notes, *_notes(detections, drift), *wild]
    if peak["false_alarm"] < FALSE_ALARM:
        notes.append(
            f"The likely signals leave a peak at {peak['period']:.5g} d, with a false-alarm probability of "
            f"{peak['false_alarm']:.1g}."
        )
    interaction = _interaction(likelihoods, result)
    if interaction:
        notes.append(_interaction_note(interaction))
    periods = [np.median(signal.values["period"]) for signal in likely]
    headline = f"{len(likely)} likely planet{'' if len(likely) == 1 else 's'}"
    if likely:
        headline += f" ({', '.join(f'{period:.5g}' for period in sorted(periods))} d)"
    corners = []
    for signal, period in zip(likely, periods, strict=True):
        elements = np.column_stack(list(signal.values.values())[:3])  # the period, K and e
        corners.append(Corner(f"the signal at {period:.5g} d", list(HEADINGS.values())[:3], elements))
    return Presentation(
        title=system.name,
        headline=headline,
        averaged=[name for name in labels if name != "trend_scale"],
        labels=labels,
        corners=corners,
        notes=notes,
        summary=[_signals(detections.planets), _ladder(result), instruments_table],
        listings=[limits_table],
        charts=[*system_charts(detections, fit, periodogram), limits_chart],
        extra={
            "planets": [signal.as_dict() for signal in detections.planets],
            "drift": drift,
            "instruments": scatters,
            "residual_peak": peak,
            "detection_limits": limits,
            "interaction": interaction,
            "epoch": detections.noise.epoch,
            "read": list(system.records),
        },
    )
