"""Telling Johnson's V−R from Cousins's. Tables call both 'V-R', and the relation holds only for Johnson's."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from nestcep.cepheid.curves.smooth import robust_sd
from nestcep.cepheid.data.options import Relation
from nestcep.cepheid.model.setup import Setup
from nestcep.errors import InputError


@dataclass(frozen=True)
class System:
    """Classical Cepheids in one system, as measured on the stars of docs/validation.md.

    At mean light, V−R = colour + PER_LOG_PERIOD · log₁₀ P + reddening · E(B−V). Round the cycle it changes by `slope`
    times V. Each has a scatter from star to star.
    """

    colour: float
    colour_sd: float
    reddening: float
    slope: float
    slope_sd: float


JOHNSON, COUSINS = System(0.40, 0.07, 0.96, 0.31, 0.035), System(0.22, 0.04, 0.60, 0.21, 0.02)
PER_LOG_PERIOD = 0.2
# A blue companion moves a star far from the others, so the scatter is Student's t with these degrees of freedom.
TAILS = 5
# Rows are taken as Johnson's if the odds for that are at least this.
DECISIVE_ODDS = 20
LIGHT_ORDER = 6


def _log_odds(colour: np.ndarray, light: np.ndarray, period: float, ebv: float) -> float:
    """ln of the odds for Johnson's system, from rows of V−R and the V curve (less its mean) at their phases."""
    slope, slope_err = (JOHNSON.slope + COUSINS.slope) / 2, np.inf
    if len(colour) > 4 and np.ptp(light):
        slope = stats.theilslopes(colour[:500], light[:500]).slope
        slope_err = robust_sd(colour - slope * light) / (light.std() * np.sqrt(len(light) - 2))
    at_mean_light = np.median(colour - slope * light) - PER_LOG_PERIOD * np.log10(period)

    def log_density(system: System) -> float:
        of_colour = stats.t.logpdf(at_mean_light, TAILS, system.colour + system.reddening * ebv, system.colour_sd)
        if np.isinf(slope_err):
            return of_colour
        return of_colour + stats.t.logpdf(slope, TAILS, system.slope, np.hypot(system.slope_sd, slope_err))

    return log_density(JOHNSON) - log_density(COUSINS)


def johnson_log_odds(setup: Setup) -> dict[str, float]:
    """For each source of V−R rows, ln of the odds that they are Johnson's and not Cousins's."""
    data, rows = setup.data, setup.data.rows["colour"]
    curve = setup.expansion.fit("light", min(LIGHT_ORDER, setup.expansion.highest_orders["light"]))[0]
    colour, light = rows.series.value + data.physics.extinction("V-R"), curve.curve(data.theta["colour"])
    members = {str(source): rows.series.source == source for source in rows.sources}
    return {
        source: _log_odds(colour[own], light[own], data.star.period, data.star.ebv) for source, own in members.items()
    }


def check_v_r_system(setup: Setup) -> None:
    """Refuse V−R rows unless the data show them to be Johnson's, or the user says so or gives a relation for them."""
    options = setup.data.star.options
    if setup.data.physics.colour != "V-R" or options.v_r_system or isinstance(options.relation, Relation):
        return
    odds = johnson_log_odds(setup)
    if doubtful := [source for source, log_odds in odds.items() if log_odds < np.log(DECISIVE_ODDS)]:
        look = "look like" if max(odds[source] for source in doubtful) < -np.log(DECISIVE_ODDS) else "may be"
        raise InputError(
            f"{setup.data.rows['colour'].series.origin}: by their colour and their change with V, the V-R rows of "
            f"{', '.join(doubtful)} {look} Cousins V-R. The relation is for Johnson V-R, and Cousins rows would about "
            'double the distance. If they are Johnson\'s, add v_r_system = "johnson" to star.toml. Otherwise call '
            "their band V-Rc, and use K or Johnson rows."
        )
