"""A model's priors as tables, which compiled code can read whatever the priors are.

A chain holds each orbit as five numbers: the period's z; the radius ρ and angle λ of the amplitude's plane of z; and
those of the eccentricity's, ρ and ω. Under the prior z is a standard normal, each ρ has the density ρ exp(−ρ² / 2),
and the angles are uniform. An orbit that transits has the z of its conjunction in place of λ.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from nestcep.numerics.compiled import lean
from nestcep.orbits.model import OrbitModel
from nestcep.priors import Polar, Prior

PERIOD, AMPLITUDE, LONGITUDE, ECCENTRICITY, OMEGA = range(5)
# A table has so many cubic pieces for z within ± REACH, which is good to about 1e-8 of the value.
PIECES, REACH = 4096, 10.0
STEP = 2 * REACH / PIECES


class Tables(NamedTuple):
    """`cubics` (tables, PIECES, 4) map z or ρ to a parameter. The first are the noise's, whose values go to these
    `places` among its settings. `of_orbit` (orbits, 5) says which table each of an orbit's numbers has, or is −1."""

    cubics: np.ndarray
    places: np.ndarray
    of_orbit: np.ndarray


def tabulate(model: OrbitModel) -> Tables:
    nodes, values, known = np.linspace(-REACH, REACH, PIECES + 1), list[np.ndarray](), dict[tuple[int, bool], int]()

    def table(prior: Prior, *, radial: bool = False, origin: float = 0.0) -> int:
        if (id(prior), radial) not in known:
            known[id(prior), radial] = len(values)
            own = (
                Polar(prior).from_normal(np.outer(nodes, [1, 0]), {})[:, 0] if radial else prior.from_normal(nodes, {})
            )
            if radial:  # no ρ is negative, but the table must rise throughout
                own[nodes < 0] = 2 * own[PIECES // 2] - own[nodes < 0]
            values.append(own - origin)
        return known[id(prior), radial]

    values += [prior.from_normal(nodes, {}) for prior in list(model.priors.values())[: model.noise_size]]
    of_orbit = [
        [
            table(orbit.period),
            table(orbit.amplitude, radial=True),
            -1 if orbit.conjunction is None else table(orbit.conjunction, origin=model.epoch),
            table(orbit.eccentricity, radial=True),
            -1,
        ]
        for orbit in model.orbits
    ]
    with np.errstate(all="ignore"):  # a prior's flat ends
        cubics = PchipInterpolator(nodes, np.transpose(values)).c.transpose(2, 1, 0)
    return Tables(np.ascontiguousarray(cubics), model.places, np.array(of_orbit, int).reshape(-1, 5))


@lean
def look_up(cubics: np.ndarray, z: float) -> tuple[float, float]:
    """One table's parameter at z, and its slope."""
    piece = min(max(int((z + REACH) / STEP), 0), PIECES - 1)
    x, (a, b, c, d) = z + REACH - piece * STEP, (cubics[piece, 0], cubics[piece, 1], cubics[piece, 2], cubics[piece, 3])
    return ((a * x + b) * x + c) * x + d, max((3 * a * x + 2 * b) * x + c, 1e-300)


@lean
def invert(cubics: np.ndarray, value: float) -> float:
    """The z at which a table has this value; infinite if it has none."""
    if not cubics[0, 3] < value < cubics[-1, 3]:
        return np.inf
    piece, span = 0, PIECES // 2
    while span:
        piece += span if cubics[piece + span, 3] < value else 0
        span //= 2
    start = piece * STEP - REACH
    z = start + STEP * (value - cubics[piece, 3]) / (cubics[piece + 1, 3] - cubics[piece, 3])
    found, slope = look_up(cubics, z)
    return min(max(z + (value - found) / slope, start), start + STEP)
