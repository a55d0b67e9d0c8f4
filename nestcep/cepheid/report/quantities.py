"""The quantities that users quote, and the systematic errors in them.

The data cannot tell a change in the projection factor, the reddening or the relation from a change in distance.
So these are not sampled: each posterior sample is moved by a draw of each, through its measured sensitivity.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from nestcep.cepheid.curves.smooth import fit_curve, fit_sizes, size_and_swing
from nestcep.cepheid.data.physics import V_R_DISTANCE_SCATTER, Physics, radius
from nestcep.cepheid.data.rows import DECADE
from nestcep.cepheid.model.setup import Setup
from nestcep.cepheid.pilot.prepared import StarData
from nestcep.model import Samples

# Unless the user gives one, the error of E(B−V) is this share of it, and at least this many magnitudes.
EBV_ERROR_SHARE, LEAST_EBV_ERROR = 0.1, 0.02


@dataclass(frozen=True)
class Systematic:
    """What one standard error of a constant does to ln(distance / p), to ln φ₀, and to the mean V₀."""

    distance: float
    diameter: float = 0.0
    magnitude: float = 0.0


def _solve(setup: Setup, physics: Physics, labels: Mapping[str, int | str]) -> np.ndarray:
    """ln(distance / p) up to a constant, ln φ₀ and the mean V₀, from a quick fit with other constants."""
    rows, old = dict(setup.data.rows), setup.data.physics
    for kind in rows.keys() & {"light", "colour"}:
        band = rows[kind].label
        rows[kind] = rows[kind].with_values(rows[kind].series.value + old.extinction(band) - physics.extinction(band))
    if "colour" in rows:
        rows["colour"] = replace(rows["colour"], terms=physics.colour_terms())
    basis, orders = setup.expansion.basis, {k: int(labels[f"{k}_order"]) for k in setup.expansion.highest_orders}
    curves = {k: fit_curve(rows[k], setup.data.theta[k], order, basis=basis) for k, order in orders.items()}
    diameter, swing, swing_error = size_and_swing(rows, fit_sizes(rows, setup.data.theta, curves))
    mean_light = curves["light"].mean if "light" in curves else 0.0
    return np.array([-np.log(diameter * np.hypot(swing, swing_error)), np.log(diameter), mean_light])


def error_budget(setup: Setup, labels: Mapping[str, int | str]) -> dict[str, Systematic]:
    """Each systematic error, at the orders in `labels`. The basic preset has none."""
    if setup.data.is_basic:
        return {}
    physics, options = setup.data.physics, setup.data.star.options
    ebv_error = options.ebv_error
    if ebv_error is None:
        ebv_error = max(LEAST_EBV_ERROR, EBV_ERROR_SHARE * physics.ebv)
    changes = {"reddening": replace(physics, ebv=physics.ebv + ebv_error)}
    if "colour" in setup.data.rows:
        relation = options.relation_for(physics.colour)
        changes["relation, zero point"] = replace(physics, a=physics.a + relation.a_error)
        changes["relation, slope"] = replace(physics, b=physics.b + relation.b_error)
    base = _solve(setup, physics, labels)
    budget = {name: Systematic(*(_solve(setup, changed, labels) - base)) for name, changed in changes.items()}
    if physics.colour == "V-R":
        budget["V−R against V−K distances"] = Systematic(V_R_DISTANCE_SCATTER)
    if options.parallax is None:
        budget["projection factor"] = Systematic(options.projection_error / physics.projection)
    return budget


def add_quantities(
    data: StarData, samples: Samples, budget: Mapping[str, Systematic], rng: np.random.Generator
) -> Samples:
    """The samples with the quoted quantities added. Each sample is moved by its own draw of the systematic errors."""
    effects = np.array([[e.distance, e.diameter, e.magnitude] for e in budget.values()]).reshape(-1, 3)
    log_stretch, log_size, dimming = (rng.standard_normal((len(samples.array), len(effects))) @ effects).T
    distance, diameter = samples["distance_statistical"], samples["phi0"] * np.exp(log_size)
    columns = {}
    if "p" in samples:  # the parallax holds the distance, so the errors move p
        columns["projection_factor"] = samples["p"] * np.exp(-log_stretch)
    else:
        distance = distance * np.exp(log_stretch)
    modulus = 5 * np.log10(distance / 10)
    columns |= {"distance": distance, "distance_modulus": modulus, "parallax": 1000 / distance}
    columns |= {"radius": radius(diameter, distance), "angular_diameter": diameter}
    if "mean_light" in samples:
        columns["absolute_magnitude"] = samples["mean_light"] + dimming - modulus
    if "phase_rate" in samples:
        period = 1 / (1 / data.ephemeris.period + samples["phase_rate"] / DECADE)
        curvature = data.ephemeris.curvature + samples["phase_curvature"] / DECADE**2
        columns |= {"period": period, "period_drift": -2 * curvature * period**2 * 86_400 * DECADE / 10}
    return samples.adding(columns)
