"""Checks for mistakes in a unit or the period, which the models would fit without any sign of trouble."""

import numpy as np

from nestcep.cepheid.curves.smooth import Smooth, fit_sizes, size_and_swing
from nestcep.cepheid.data.physics import angular_gain
from nestcep.cepheid.model.setup import Setup
from nestcep.comparison import Comparison
from nestcep.errors import InputError

QUICK_ORDER = 4
# A stated distance is refused if it is a factor FAR_OFF outside a quick fit's interval of ±ERRORS standard errors.
FAR_OFF, ERRORS = 10, 4
# From the brightest classical Cepheids to the faintest RR Lyrae stars, with a magnitude to spare.
ABSOLUTE_MAGNITUDES = (-9, 2)
# A velocity harmonic this many times as strong as the first suggests that the period is a multiple of the true one.
DOMINANT_HARMONIC = 3


def _quick_curve(setup: Setup, kind: str) -> Smooth:
    return setup.expansion.fit(kind, min(QUICK_ORDER, setup.expansion.highest_orders[kind]))[0]


def check_stated_distance(setup: Setup) -> None:
    """Refuse a parallax or a distance prior that the change in angular size rules out."""
    star = setup.data.star
    if star.options.parallax is None and "distance" not in star.options.priors:
        return
    curves = {kind: _quick_curve(setup, kind) for kind in setup.expansion.highest_orders}
    diameter, swing, error = size_and_swing(setup.data.rows, fit_sizes(setup.data.rows, setup.data.theta, curves))
    per_parsec = abs(angular_gain(setup.data.ephemeris.period, setup.data.physics.projection, 1.0)) / diameter
    least, most = ((abs(swing) + sign * ERRORS * error) / per_parsec for sign in (-1, 1))  # of 1 / distance

    def refuse_outside(near: float, far: float, what: str, advice: str) -> None:
        if far * most < 1 / FAR_OFF or near * least > FAR_OFF:
            found = f"about {per_parsec / abs(swing):.0f}" if least > 0 else f"over {1 / most:.0f}"
            raise InputError(f"{star.name}: the data put the star at {found} pc, which {what} rules out. {advice}")

    if (parallax := star.options.parallax) is not None and (sd := star.options.parallax_error) is not None:
        near, far = (1000 / max(parallax + sign * ERRORS * sd, 1e-9) for sign in (1, -1))
        refuse_outside(near, far, f"a parallax of {parallax:g} mas", "Give it in mas.")
    if "distance" in star.options.priors:
        near, far = setup.priors["distance_statistical"].transform([1e-9, 1 - 1e-9])
        refuse_outside(near, far, "the distance in [priors]", "Give that in pc.")


def doubts(setup: Setup, result: Comparison, *, constrained: bool) -> list[str]:
    """Notes on a period that is a multiple of the true one, and on a luminosity that no Cepheid has."""
    notes, sizes = [], np.hypot(*_quick_curve(setup, "velocity").shape.reshape(-1, 2).T)
    if sizes.max() > DOMINANT_HARMONIC * sizes[0]:
        period = setup.data.ephemeris.period / (cycles := sizes.argmax() + 1)
        notes.append(f"The velocities go through {cycles} cycles in this period. The true one may be {period:.6g} d.")
    if constrained and "absolute_magnitude" in result.best.samples:
        brightest, faintest = ABSOLUTE_MAGNITUDES
        if not brightest < (magnitude := result.average("absolute_magnitude").median) < faintest:
            notes.append(f"No Cepheid has an absolute magnitude of {magnitude:+.1f}. Check ebv, and every unit.")
    return notes
