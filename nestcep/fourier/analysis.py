"""From a periodic series to its order probabilities, averaged curve and Fourier parameters."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.comparison import Comparison, Session, compare_family, run_session
from nestcep.fourier.curve import Curve, read_curve
from nestcep.fourier.models import fourier_models
from nestcep.model import Family, Samples
from nestcep.readers import Series
from nestcep.results import PHASES, Chart, Panel, Presentation, band, points

FIRST_ORDERS = 12
# A period is in doubt if the curve leaves this share of the scatter, and that is this many times the errors.
POOR_FIT, POOR_SCALE = 0.7, 3
# An amplitude ratio gets a note if the orders that have it hold less than this probability.
WELL_DEFINED = 0.95
LABELS = {"phi21": ["φ21", "rad"], "phi31": ["φ31", "rad"], "sigma": ["error scale", ""]}


def analyse(series: Series | str | Path, period: float, **options: Any) -> Comparison:
    """For a `Series` or a file. The result's `predict(times)` is the averaged curve. Options are those of `compare`."""

    def work(session: Session) -> Comparison:
        curve = Curve("series", series, period) if isinstance(series, Series) else read_curve(Path(series), period)
        return analyse_in(session, curve)

    return run_session(work, **options)


def family_of(curve: Curve) -> Family:
    first = range(1, min(FIRST_ORDERS, curve.highest_order) + 1)
    return Family(partial(fourier_models, curve), {"order": first}, {"order": curve.highest_order})


def analyse_in(session: Session, curve: Curve) -> Comparison:
    result = _on_one_branch(compare_family(session, family_of(curve), curve.name))
    return replace(result, presentation=_present(curve, result))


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


def _present(curve: Curve, result: Comparison) -> Presentation:
    series, epoch = curve.series, curve.series.time.min()
    averaged = result.predict(epoch + curve.period * PHASES)
    scale = result.average("sigma").median
    phase, error = curve.angle(series.time) / (2 * np.pi), curve.errors * scale
    residuals = series.value - result.predict(series.time, samples=100).mean
    panel = Panel(
        "phase",
        f"value ({curve.unit})" if curve.unit else "value",
        [*points(phase, series.value, error), band(PHASES, averaged.samples)],
        points(phase, residuals, error),
        invert_y=curve.unit == "mag",
    )
    sampled = {name for evidence in result.values() for name in evidence.samples.names}
    names = [name for name in ("A1", "R21", "phi21", "R31", "phi31", "mean") if name in sampled]
    notes = [
        f"{name} and its phase exist only in orders that hold {share:.1%} of the probability, and assume those."
        for name in ("R21", "R31")
        if name in names and (share := result.average(name).probability) < WELL_DEFINED
    ]
    if residuals.std() > POOR_FIT * series.value.std() and scale > POOR_SCALE:
        doubt = f"The curve leaves most of the scatter, which is {scale:.0f} times the errors. Check the period."
        notes.insert(0, doubt)
    labels = LABELS | {name: [name, curve.unit] for name in ("A1", "mean")}
    curve_json = {"epoch": epoch, "period": curve.period, "phase": PHASES.tolist()} | averaged.as_dict()
    cornered = [name for name in (*names[:5], "sigma") if name in result.best.samples]
    return Presentation(
        title=curve.name,
        averaged=names,
        labels=labels,
        featured="R21" if "R21" in names else "A1",
        corners=[Presentation(labels=labels).corner(result.best.name, result.best.samples, cornered)],
        notes=notes,
        charts=[Chart("curve", "The curve averaged over the orders, with its 95% band and residuals.", [panel])],
        extra={"curve": curve_json},
    )
