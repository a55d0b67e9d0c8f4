"""What the summary and the report say about a curve, and the table of many."""

from dataclasses import replace
from typing import Any

import numpy as np

from nestcep.comparison import Comparison
from nestcep.fourier.pilot import PERIOD_RANGE, POOR_FIT, Pilot
from nestcep.results import (
    PHASES,
    Catalogue,
    Chart,
    Entry,
    Listing,
    Panel,
    Presentation,
    Trace,
    band,
    points,
    with_error,
)

QUANTITIES = ("A1", "R21", "phi21", "R31", "phi31", "mean", "period")
LABELS = {"phi21": ["φ21", "rad"], "phi31": ["φ31", "rad"], "sigma": ["error scale", ""], "period": ["period", ""]}
# A period is in doubt if the fit is poor, and its scatter is this many times the errors.
POOR_SCALE = 3
# An amplitude ratio gets a note if the orders that have it hold less than this probability.
WELL_DEFINED = 0.95
# The period gets a note if it moved by this many of its errors, and the wild rows if they are this share of all.
MOVED, MANY_WILD = 3, 0.25
# So many wild rows are named in a note, and so many listed in the report. The JSON has them all.
MOST_NAMED, MOST_LISTED = 40, 500
# More rows than this would only make the figure slow and black, so a random choice of them is drawn.
MOST_DRAWN = 5000
# Residuals are taken from the curve at so many phases. Between them, its 30th harmonic is linear to 0.1%.
FINE_PHASES = np.linspace(0, 1, 2001)


def present(pilot: Pilot, result: Comparison) -> Presentation:
    curve, series = pilot.curve, pilot.given.series
    epoch, scale = curve.series.time.min(), result.average("sigma").median
    averaged = result.predict(epoch + curve.period * PHASES)
    phase = curve.angle(series.time) / (2 * np.pi)
    fine = result.predict(epoch + curve.period * FINE_PHASES, samples=200).mean
    residuals = pilot.values - np.interp(phase, FINE_PHASES, fine)
    sampled = {name for evidence in result.values() for name in evidence.samples.names}
    names = [name for name in QUANTITIES if name in sampled]
    labels = LABELS | {name: [name, curve.unit] for name in ("A1", "mean")}
    cornered = [name for name in (*QUANTITIES[:5], "sigma") if name in result.best.samples]
    wild = _wild_rows(pilot, residuals)
    notes = _period_notes(pilot, residuals, scale) + _row_notes(pilot, wild)
    notes += [
        f"{name} and its phase exist only in orders that hold {share:.1%} of the probability, and assume those."
        for name in ("R21", "R31")
        if name in names and (share := result.average(name).probability) < WELL_DEFINED
    ]
    return Presentation(
        title=curve.name,
        averaged=names,
        labels=labels,
        featured="R21" if "R21" in names else "A1",
        corners=[Presentation(labels=labels).corner(result.best.name, result.best.samples, cornered)],
        notes=notes,
        listings=[_wild_listing(pilot, wild)],
        charts=[_chart(pilot, phase, residuals, scale, band(PHASES, averaged.samples))],
        extra={
            "curve": {"epoch": epoch, "period": curve.period, "phase": PHASES.tolist()} | averaged.as_dict(),
            "given_period": pilot.given.period,
            "rival_period": pilot.rival_period,
            "rows_fitted": len(curve.series),
            "outliers": wild,
            "offsets": pilot.offsets,
            "read": list(pilot.given.records),
        },
    )


def _chart(pilot: Pilot, phase: np.ndarray, residuals: np.ndarray, scale: float, fitted: Trace) -> Chart:
    rows = np.sort(np.random.default_rng(0).permutation(len(phase))[:MOST_DRAWN])
    errors, unit = scale * pilot.given.errors[rows], pilot.curve.unit
    groups = np.where(pilot.wild[rows], "left out", "fitted")
    panel = Panel(
        "phase",
        f"value ({unit})" if unit else "value",
        [*points(phase[rows], pilot.values[rows], errors, groups), fitted],
        points(phase[rows], residuals[rows], errors, groups),
        invert_y=unit == "mag",
    )
    caption = "The curve averaged over the orders, with its 95% band and residuals."
    if len(rows) < len(phase):
        caption += f" It shows {len(rows):,} of the {len(phase):,} rows."
    return Chart("curve", caption, [panel])


def _period_notes(pilot: Pilot, residuals: np.ndarray, scale: float) -> list[str]:
    given, period = pilot.given.period, pilot.curve.period
    if residuals[~pilot.wild].std() > POOR_FIT * pilot.curve.series.value.std() and scale > POOR_SCALE:
        within = f" None within {PERIOD_RANGE:.0%} of it does much better." if pilot.period_err else ""
        return [
            f"The curve leaves most of the scatter, which is {scale:.0f} times the errors. Check the period.{within}"
        ]
    notes = []
    if abs(period - given) > MOVED * pilot.period_err:
        notes.append(f"The period was refined from {given:.10g} to {with_error(period, pilot.period_err)}.")
    if pilot.rival_period:
        notes.append(
            f"The count of cycles is uncertain: a period of {pilot.rival_period:.8g} fits about as well as "
            f"{period:.8g}. Do not quote the period's error."
        )
    return notes


def _wild_rows(pilot: Pilot, residuals: np.ndarray) -> list[dict[str, Any]]:
    """Each row that was left out. Its place is its line or row in the file, or else its index in the arrays."""
    curve = pilot.given
    places = np.arange(len(residuals)) if curve.places is None else curve.places
    return [
        {"place": int(places[row]), "time": float(curve.series.time[row]), "residual": float(residuals[row])}
        for row in np.flatnonzero(pilot.wild)
    ]


def _place_kind(pilot: Pilot) -> str:
    return pilot.given.records[0]["rows_counted_as"] if pilot.given.records else "index"


def _row_notes(pilot: Pilot, wild: list[dict[str, Any]]) -> list[str]:
    notes = []
    if wild:
        above = sum(row["residual"] > 0 for row in wild)
        higher, lower = ("fainter", "brighter") if pilot.curve.unit == "mag" else ("higher", "lower")
        named = ", ".join(str(row["place"]) for row in wild[:MOST_NAMED])
        more = f" and {len(wild) - MOST_NAMED} more" if len(wild) > MOST_NAMED else ""
        notes.append(
            f"{len(wild)} of {len(pilot.wild)} rows were left out as outliers or eclipses, {above} {higher} than the "
            f"curve and {len(wild) - above} {lower}: {_place_kind(pilot)} {named}{more}. --keep-outliers keeps them."
        )
    if pilot.wild.mean() > MANY_WILD:
        notes.append(
            "So many rows are off the curve that they may be of another star or band, or the period may drift."
        )
    if pilot.offsets:
        source, largest = max(pilot.offsets.items(), key=lambda entry: abs(entry[1]))
        notes.append(
            f"The {len(pilot.offsets)} sources each have an offset from the mean. The largest is {largest:+.2g}, "
            f"of {source}."
        )
    return notes


def _wild_listing(pilot: Pilot, wild: list[dict[str, Any]]) -> Listing:
    rows = [[str(row["place"]), f"{row['time']:.5f}", f"{row['residual']:+.3g}"] for row in wild[:MOST_LISTED]]
    caption = f"The first {MOST_LISTED} of {len(wild)}." if len(wild) > MOST_LISTED else ""
    return Listing("Rows left out", [_place_kind(pilot), "time", "residual"], rows, caption)


def entry_details(result: Comparison) -> dict[str, Any]:
    extra = result.presentation.extra
    counts = {"rows": extra["rows_fitted"], "left_out": len(extra["outliers"]), "order": result.best.labels["order"]}
    doubtful = [j for j in "23" if f"R{j}1" in result.averaged and result.averaged[f"R{j}1"].probability < 0.5]
    return counts | {"not_to_quote": [f"{name}{j}1" for j in doubtful for name in ("R", "phi")]}


def _without_units(entry: Entry) -> Entry:
    return replace(
        entry,
        averaged={name: own | {"unit": ""} if name in ("mean", "A1") else own for name, own in entry.averaged.items()},
    )


def build_catalogue(entries: list[Entry]) -> Catalogue:
    """A column has one unit, so the mean and A1 have none if the curves' units differ."""
    if len({entry.averaged["mean"]["unit"] for entry in entries if entry.averaged}) > 1:
        entries = [*map(_without_units, entries)]
    leading = [{name: entry.details.get(name) for name in ("rows", "left_out", "order")} for entry in entries]
    return Catalogue(entries, ("period", "mean", *QUANTITIES[:5]), leading, {}, [], [], {})
