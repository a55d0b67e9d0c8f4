"""What the summary and the report say about a star."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nestcep.cepheid.methods.traditional import Traditional
from nestcep.cepheid.model.binary import ORBIT
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.preparation import Prepared
from nestcep.cepheid.report.charts import star_charts
from nestcep.cepheid.report.plausibility import doubts
from nestcep.cepheid.report.quantities import Systematic
from nestcep.comparison import Comparison
from nestcep.numerics.weights import effective_size, log_sum, normalise
from nestcep.report import sensitivity_listing
from nestcep.results import Corner, Listing, Odds, Presentation, with_error

AVERAGED = {
    "distance": ["distance", "pc"],
    "distance_statistical": ["distance, statistical", "pc"],
    "projection_factor": ["projection factor", ""],
    "distance_modulus": ["distance modulus", "mag"],
    "parallax": ["parallax", "mas"],
    "radius": ["radius", "R☉"],
    "angular_diameter": ["angular diameter", "mas"],
    "absolute_magnitude": ["absolute V magnitude", "mag"],
    "mean_velocity": ["mean velocity", "km/s"],
    "phase_shift": ["phase shift", "cycles"],
    "period": ["period", "d"],
    "period_drift": ["period drift", "s/yr"],
}
OTHER_LABELS = {
    "phi0": ["angular diameter", "mas"],
    "p": ["projection factor", ""],
    "sigma_velocity": ["velocity error scale", ""],
    "sigma_light": ["V error scale", ""],
    "sigma_colour": ["colour error scale", ""],
    "sigma_diameter": ["diameter error scale", ""],
    "orbit_period": ["orbital period", "d"],
    "orbit_amplitude": ["orbital K", "km/s"],
    "orbit_eccentricity": ["eccentricity", ""],
}
# A distance whose 95% interval spans more than this factor is the prior's, not the data's.
UNCONSTRAINED = 3.0
# Reweighting to a flat distance prior must leave this many effective samples, or the shift is not quoted.
FEWEST_REWEIGHTED = 300
# The user is warned of a phase shift beyond this many cycles, and of a highest order with this much probability.
ODD_PHASE_SHIFT, EDGE_PROBABILITY = 0.07, 0.1


def lutz_kelker(result: Comparison) -> float | None:
    """The mean distance less the mean under a flat prior, in pc; None if the samples cannot tell."""
    distances, log_w = [], []
    for name, evidence in result.items():
        if result.probabilities[name] > 1e-6:
            prior: Any = evidence.model.prior if evidence.model else None
            own = prior.log_density_of(["distance_statistical"], evidence.samples.columns(prior.names))
            distances.append(evidence.samples["distance_statistical"])
            log_w.append(np.log(result.probabilities[name] / len(own)) - own)
    flat = np.concatenate(log_w)
    if effective_size(flat) < FEWEST_REWEIGHTED:
        return None
    return float(result.average("distance_statistical").mean - normalise(flat) @ np.concatenate(distances))


def _bayes_factor(result: Comparison, label: str, value: int | str) -> Odds:
    """The Bayes factor of the models whose `label` has this value against the rest, averaged over the orders."""
    errors, priors = np.array([(e.log_z_err, result.model_priors[name]) for name, e in result.items()]).T
    own = np.array([e.labels[label] == value for e in result.values()])
    first, second = (log_sum(result.log_weights[side]) - np.log(priors[side].sum()) for side in (own, ~own))
    parts = [normalise(result.log_weights[side]) * errors[side] for side in (own, ~own)]
    return Odds(first - second, float(np.linalg.norm(np.concatenate(parts))))


def _budget(result: Comparison, budget: Mapping[str, Systematic], quantity: str) -> dict[str, float]:
    """Each part of the relative error of the distance, or of p."""
    statistical = result.average("p" if quantity == "projection_factor" else "distance_statistical")
    parts = {"statistical": (statistical.q84 - statistical.q16) / (2 * statistical.median)}
    parts |= {name: abs(effect.distance) for name, effect in budget.items()}
    return parts | {"total": float(np.linalg.norm(list(parts.values())))}


def _inputs(setup: Setup) -> Listing:
    star, physics, ephemeris = setup.data.star, setup.data.physics, setup.data.ephemeris
    rows = [["preset", star.options.preset], ["method", star.options.method], ["basis", star.options.basis]]
    if star.options.method != "bisector":
        rows += [["coefficient prior", star.options.prior_of_coefficients]]
    rows += [["colour", physics.colour]]
    if "colour" in setup.data.rows:
        rows += [["relation", f"F_V = {physics.a:g} {physics.b:+g} ({physics.colour})₀"]]
    rows += [["projection factor", "fitted" if star.options.parallax else f"{physics.projection:.3f}"]]
    rows += [["E(B−V)", f"{star.ebv:g}"], ["A_V, A_K, E(V−R) per E(B−V)", ", ".join(map(str, physics.reddening))]]
    rows += [["latitude", f"{star.latitude:.3f}°"]]
    rows += [["epoch, period", f"{ephemeris.epoch:.4f}, {ephemeris.period:.7f} d"]]
    rows += [["phase cut", " to ".join(map(str, star.options.phase_cut))]] if star.options.phase_cut else []
    rows += [[f"{r.label} rows", f"{len(r.series)}, from {len(r.sources)} source(s)"] for r in setup.data.rows.values()]
    return Listing("Inputs", ["", "value"], rows)


def _notes(setup: Setup, result: Comparison) -> list[str]:
    notes = list(setup.data.notes)
    shift = result.average("phase_shift")
    if abs(shift.mean) > ODD_PHASE_SHIFT and "phase_shift" not in setup.data.star.options.priors:
        notes.append(
            f"The size curve is {shift.mean:+.2f} cycles out of step with the velocities. Check the times and period."
        )
    if setup.data.physics.colour == "V-R":
        notes.append("V−R distances can be off by 30%. K photometry gives a far better one.")
    if setup.data.star.options.method == "bisector":
        return [*notes, "This is the traditional fit. Its errors leave out those of the curves, and nothing checks it."]
    for kind, most in setup.expansion.highest_orders.items():
        if (edge := result.marginal(f"{kind}_order").get(most, (0.0,))[0]) > EDGE_PROBABILITY:
            notes.append(
                f"The highest {kind} order allowed, {most}, has probability {edge:.2f}: the curve may need more."
            )
    return notes


def _methods(setup: Setup, orbit: np.ndarray | float, result: Comparison, extra: dict[str, Any]) -> Listing:
    """The traditional distances beside the Bayesian one; they also go into `extra`."""
    extra["traditional"] = distances = Traditional(setup, orbit).distances()
    bayesian = result.average("distance_statistical")
    rows = [["Bayesian", with_error(bayesian.mean, bayesian.sd)]] if extra["method"] != "bisector" else []
    rows += [
        [name.replace("_", " "), with_error(*found.values()) if found else "no slope detected"]
        for name, found in distances.items()
    ]
    return Listing("Beside the traditional fit", ["method", "distance (pc)"], rows, "Statistical errors only.")


def _facts(setup: Setup, result: Comparison, extra: dict[str, Any]) -> Listing:
    """The Lutz-Kelker shift, Bayes factors and chain diagnostics that apply. The first two are added to `extra`."""
    options, rows = setup.data.star.options, []
    if options.method != "bisector":
        extra["lutz_kelker_shift"] = shift = lutz_kelker(result) if extra["distance_constrained"] else None
        quoted = "unknown" if shift is None else f"{shift:+.2g} pc"
        rows += [["distance less that under a flat prior (Lutz-Kelker)", quoted]]
    if options.basis == "both":
        odds = _bayes_factor(result, "basis", "wavelet")
        extra["wavelets"] = {"log_bayes_factor": odds.log, "log_bayes_factor_err": odds.log_err}
        rows += [["ln Bayes factor for wavelets over harmonics", with_error(odds.log, odds.log_err)]]
    if options.binary:
        odds = _bayes_factor(result, "companions", 1)
        extra["binary"] = {"log_bayes_factor": odds.log, "log_bayes_factor_err": odds.log_err}
        extra["binary"] |= {name: result.average(name).as_dict() for name in ORBIT}
        rows += [["ln Bayes factor for a companion", with_error(odds.log, odds.log_err)]]
        rows += [[OTHER_LABELS[name][0], str(replace(result.average(name), probability=1))] for name in ORBIT]
    if chains := extra.get("convergence"):
        found = chains["parameters"].values()
        rows += [["chains, and sweeps of each", f"{chains['chains']}, {chains['sweeps']}"]]
        rows += [["highest R-hat", f"{max(f['r_hat'] for f in found):.3f}"]]
        rows += [["fewest effective samples", f"{min(f['ess'] for f in found):.0f}"]]
    return Listing("Also", ["", "value"], rows)


def _corners(result: Comparison) -> list[Corner]:
    samples, shown = result.best.samples, result.presentation
    names = [n for n in ("distance_statistical", *OTHER_LABELS, "phase_shift") if n in samples and n not in ORBIT]
    corners = [shown.corner(result.best.name, samples, [name for name in names if np.ptp(samples[name])])]
    orbits = [shown.corner("the orbit", e.samples, ORBIT) for e in result.ranked if ORBIT[0] in e.samples]
    return corners + orbits[:1]


def _reaches_prior_tails(setup: Setup, result: Comparison, name: str) -> bool:
    """Whether the 95% interval goes beyond the middle 90% of the prior."""
    low, high = np.percentile(result.average(name).samples, [2.5, 97.5])
    least, most = setup.priors[name].transform([0.05, 0.95])
    return bool(low < least or high > most)


def present(
    prepared: Prepared, result: Comparison, budget: Mapping[str, Systematic], chains: dict[str, Any] | None
) -> Presentation:
    setup = prepared.setup_of(result.best.labels)
    samples, labels, options = result.best.samples, AVERAGED | OTHER_LABELS, setup.data.star.options
    result = replace(result, presentation=Presentation(labels=labels))
    quantity = "projection_factor" if "p" in samples else "distance"
    headline, notes = f"{labels[quantity][0]} {result.average(quantity)}", _notes(setup, result)
    low, high = np.percentile(result.average("distance_statistical").samples, [2.5, 97.5])
    extra: dict[str, Any] = {"colour": setup.data.physics.colour, "preset": options.preset, "method": options.method}
    extra |= {"basis": options.basis, "coefficient_prior": options.prior_of_coefficients}
    extra |= {"catalogue_period": setup.data.star.period} | ({"convergence": chains} if chains else {})
    extra["read"] = list(setup.data.star.records)
    methods = _methods(setup, prepared.companion.curve if prepared.companion else 0.0, result, extra)
    detected = options.method != "bisector" or extra["traditional"]["bisector"] is not None
    extra["distance_constrained"] = bool(detected and high < UNCONSTRAINED * low)
    if not extra["distance_constrained"]:
        headline = "distance not constrained" + (f" (above {float(f'{low:.3g}'):.0f} pc)" if detected else "")
        notes.insert(
            0,
            "The data do not constrain the distance: the change in angular size is too faint to measure. "
            "Do not quote the distance, or anything that follows from it.",
        )
    elif "p" in samples and _reaches_prior_tails(setup, result, "p"):
        headline = "projection factor not constrained"
        notes.insert(0, "The projection factor is held by its prior, not by the data. Do not quote it.")
    notes = doubts(prepared.fourier, result, constrained=extra["distance_constrained"]) + notes
    listings = [sensitivity_listing(result, quantity)] if options.method != "bisector" else []
    if budget:
        extra["error_budget"] = _budget(result, budget, quantity)
        rows = [[name, f"{share:.1%}"] for name, share in extra["error_budget"].items()]
        listings.insert(0, Listing(f"Error budget of the {labels[quantity][0]}", ["source", "error"], rows))
    return Presentation(
        title=setup.data.star.name,
        headline=headline,
        averaged=sorted((name for name in AVERAGED if name in samples), key=lambda name: name != quantity),
        featured=quantity,
        labels=labels,
        corners=_corners(result),
        notes=notes,
        summary=[methods, _facts(setup, result, extra)],
        listings=[*listings, _inputs(setup)],
        charts=star_charts(prepared, result),
        extra=extra,
    )
