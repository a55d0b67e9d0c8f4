"""What the summary and the report say about a system."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nestcep.comparison.averaging import Summary, with_error
from nestcep.comparison.result import Comparison
from nestcep.planets.census import UNITS, Census, Found
from nestcep.planets.charts import LIKELY, system_charts
from nestcep.planets.interacting import Interacting
from nestcep.planets.likelihood import Likelihood
from nestcep.planets.noise import Noise
from nestcep.planets.system import System
from nestcep.presentation import Corner, Listing, Presentation

SYMBOLS = {
    "period": "period",
    "semi_amplitude": "K",
    "eccentricity": "e",
    "minimum_mass": "m sin i",
    "semi_major_axis": "a",
}
HEADINGS = {name: symbol + f" ({UNITS[name]})" * bool(UNITS[name]) for name, symbol in SYMBOLS.items()}
# K in m/s. Thirteen Jupiters in a one-day orbit pull a late M dwarf by about this much.
STRONGEST = 8000


def _signals(planets: list[Found]) -> Listing:
    names = list(planets[0].values) if planets else []
    rows = [
        [
            *(with_error(s.median, (s.q84 - s.q16) / 2) for s in map(signal.summary, names)),
            f"{signal.probability:.3f}",
        ]
        for signal in planets
    ]
    return Listing(
        "Signals",
        [*(HEADINGS[name] for name in names), "probability"],
        rows,
        "Medians, and half the 68% interval.",
    )


def _ladder(result: Comparison) -> Listing:
    rows, keplerians = [], {e.labels["n_planets"]: name for name, e in reversed(result.evidences.items())}
    for name, evidence in result.items():
        count = int(evidence.labels["n_planets"])
        rival = keplerians.get(count - (name == keplerians[count]))
        odds = [ratio(name, rival) for ratio in (result.bayes_factor, result.odds) if rival]
        cells = [with_error(o.log, o.log_err) for o in odds] or ["", ""]
        rows.append(
            [
                name,
                with_error(evidence.log_z / np.log(10), evidence.log_z_err / np.log(10)),
                *cells,
                f"{result.model_priors[name]:.3g}",
            ]
        )
    return Listing(
        "Evidence ladder",
        ["model", "log₁₀ Z", "ln Bayes factor", "ln posterior odds", "prior"],
        rows,
        "Each against one planet fewer."
        + " Interacting planets are against as many Keplerians." * (len(keplerians) < len(result)),
    )


def _drift(census: Census, result: Comparison) -> dict[str, object] | None:
    """A change slower than the baseline, whether the trend or a long orbit took it up."""
    slow = [signal for signal in census.drifts if signal.probability > LIKELY]
    terms = [result.average(name) for name in census.noise.linear if name.startswith("trend_")]
    if not slow and not any(abs(term.mean) > 4 * term.sd for term in terms):
        return None
    return {"baseline": census.noise.baseline, "orbits": [signal.as_dict() for signal in slow]}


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


def _notes(census: Census, drift: dict[str, object] | None) -> list[str]:
    notes = []
    if drift:
        counted = " One Keplerian of the count stands for it." * bool(drift["orbits"])
        notes.append(
            f"There is a slow drift, longer than the baseline of {census.noise.baseline:.0f} d. "
            f"The drift is not listed as a planet.{counted}"
        )
    for signal in census.planets:
        details, period = signal.details, np.median(signal.values["period"])
        if rivals := [f"{a['period']:.5g} d ({a['probability']:.2f})" for a in details["aliases"]]:
            notes.append(f"The signal at {period:.5g} d may instead be at its alias {' or '.join(rivals)}.")
        if (amplitude := np.median(signal.values["semi_amplitude"])) > STRONGEST:
            notes.append(f"At {period:.5g} d, K is {amplitude:.0f} m/s, too much for a planet. Check the unit.")
        if details.get("transiting"):
            factor = details["log_bayes_factor"]
            strength = (
                "K = 0 is far outside the posterior"
                if factor is None
                else f"ln Bayes factor for K > 0: {with_error(factor, details['log_bayes_factor_err'])}"
            )
            notes.append(
                f"The mass of {details['name']} is {'not ' * (not details['mass_measured'])}measured ({strength})."
            )
    return notes


def _labels(noise: Noise) -> dict[str, list[str]]:
    units = {"gp_period": "d", "gp_decay": "d", "gp_smoothness": ""}
    labels = {}
    for name in [*noise.priors, *noise.linear]:
        words = re.sub(r"^trend (\d)", r"trend, Legendre term \1", re.sub("^gp", "GP", name).replace("_", " ", 1))
        labels[name] = [words, units.get(name, "m/s")]
    return labels


def present(
    system: System, likelihoods: Mapping[str, Likelihood], result: Comparison, notes: list[str]
) -> Presentation:
    census = Census(likelihoods, result, system.config)
    likely = [signal for signal in census.planets if signal.probability > LIKELY]
    drift, labels, interaction = _drift(census, result), _labels(census.noise), _interaction(likelihoods, result)
    periods = ", ".join(f"{period:.5g}" for period in sorted(np.median(signal.values["period"]) for signal in likely))
    corners = [
        Corner(
            f"the signal at {np.median(s.values['period']):.5g} d",
            list(HEADINGS.values())[:3],
            np.column_stack(list(s.values.values())[:3]),
        )
        for s in likely
    ]
    return Presentation(
        title=system.name,
        headline=f"{len(likely)} likely planet{'s' * (len(likely) != 1)}" + f" ({periods} d)" * bool(likely),
        averaged=[name for name in labels if name != "trend_scale"],
        labels=labels,
        corners=corners,
        notes=[
            *system.notes,
            *notes,
            *_notes(census, drift),
            *([_interaction_note(interaction)] if interaction else []),
        ],
        summary=[_signals(census.planets), _ladder(result)],
        charts=system_charts(census),
        extra={
            "planets": [signal.as_dict() for signal in census.planets],
            "drift": drift,
            "interaction": interaction,
            "epoch": census.noise.epoch,
        },
    )
