"""From a periodic series to its order probabilities, averaged curve and Fourier parameters."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.comparison import Comparison, Session, compare_family, run_session
from nestcep.fourier.curve import Curve
from nestcep.fourier.files import read_curve
from nestcep.fourier.models import fourier_models
from nestcep.fourier.pilot import Pilot, run_pilot
from nestcep.fourier.presentation import present
from nestcep.model import Family, Samples
from nestcep.readers import Layout, Series

FIRST_ORDERS = 12


def analyse(
    series: Series | str | Path,
    period: float,
    *,
    band: str | None = None,
    fixed_period: bool = False,
    keep_outliers: bool = False,
    **options: Any,
) -> Comparison:
    """For a `Series` or a file. The result's `predict(times)` is the averaged curve.

    A file is read with `columns`, `where`, `ignore`, `unit`, `error_unit` and `time_format`. The other options are
    those of `compare`.
    """
    layout = {name: options.pop(name) for name in Layout.model_fields if name in options}

    def work(session: Session) -> Comparison:
        if isinstance(series, Series):
            curve = Curve("series", series, period, layout.get("unit", ""))
        else:
            curve = read_curve(Path(series), period, band, **layout)
        return analyse_in(session, curve, fixed_period=fixed_period, keep_outliers=keep_outliers)

    return run_session(work, **options)


def _family(curve: Curve) -> Family:
    first = range(1, min(FIRST_ORDERS, curve.highest_order) + 1)
    return Family(partial(fourier_models, curve), {"order": first}, {"order": curve.highest_order})


def family_of(curve: Curve, **choices: bool) -> Family:
    """The `choices` are those of `run_pilot`."""
    return _family(run_pilot(curve, **choices).curve)


def analyse_in(session: Session, curve: Curve, **choices: bool) -> Comparison:
    """The `choices` are those of `run_pilot`."""
    pilot = session.runner.call(partial(run_pilot, curve, **choices))
    result = _on_one_branch(compare_family(session, _family(pilot.curve), curve.name))
    result = _with_period(result, pilot, session)
    return replace(result, presentation=present(pilot, result))


def _with_period(result: Comparison, pilot: Pilot, session: Session) -> Comparison:
    """Add draws of the period to the samples. The models integrate it out, so they come from the pilot's fit."""
    if not pilot.period_err:
        return result
    fits = {}
    for name, fit in result.items():
        draws = session.settings.rng(name, "period").normal(
            pilot.curve.period, pilot.period_err, len(fit.samples.array)
        )
        fits[name] = replace(fit, samples=fit.samples.adding({"period": draws}))
    return replace(result, fits=fits)


def _on_one_branch(result: Comparison) -> Comparison:
    """Wrap φ21 and φ31 to within π of their circular means, so that a value near 0 does not average to π."""
    evidences = dict(result.fits)
    for name in "phi21", "phi31":
        if holders := [evidence for evidence in evidences.values() if name in evidence.samples]:
            centre = np.angle(np.exp(1j * result.average(name).samples).mean()) % (2 * np.pi)
            for evidence in holders:
                array, names = evidence.samples.array.copy(), evidence.samples.names
                array[:, names.index(name)] = (evidence.samples[name] - centre + np.pi) % (2 * np.pi) + centre - np.pi
                evidences[evidence.name] = replace(evidence, samples=Samples(names, array, evidence.samples.z))
    return replace(result, fits=evidences)
