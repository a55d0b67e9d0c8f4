"""Many stars as one table of their counts, and one of their signals."""

from typing import Any

import numpy as np

from nestcep.comparison import Comparison
from nestcep.planets.report.detections import LIKELY, UNITS
from nestcep.planets.report.presentation import HEADINGS
from nestcep.results import Catalogue, Chart, Columns, Entry, Listing, Panel, Trace, with_error


def entry_details(result: Comparison) -> dict[str, Any]:
    extra = result.presentation.extra
    rows = sum(instrument["rows"] for instrument in extra["instruments"])
    return {"rows": rows, "signals": extra["planets"], "drift": bool(extra["drift"])}


def _leading(entry: Entry) -> dict[str, Any]:
    signals = entry.details.get("signals")
    likely = None if signals is None else sum(signal["probability"] > LIKELY for signal in signals)
    return {"velocities": entry.details.get("rows"), "likely_planets": likely, "drift": entry.details.get("drift")}


def _half_width(summary: dict[str, float]) -> float:
    return (summary["q84"] - summary["q16"]) / 2


def build_catalogue(entries: list[Entry]) -> Catalogue:
    found = [(entry, signal) for entry in entries for signal in entry.details.get("signals", ())]
    names = [name for name in UNITS if any(name in signal for _, signal in found)]
    columns: Columns = {"star": ([e.name for e, _ in found], ""), "verdict": ([e.verdict for e, _ in found], "")}
    columns["probability"] = [signal["probability"] for _, signal in found], ""
    for name in names:
        for suffix, part in ("", "median"), ("_q16", "q16"), ("_q84", "q84"):
            columns[name + suffix] = [signal.get(name, {}).get(part) for _, signal in found], UNITS[name]
    columns["matches"] = [", ".join(signal["matches"]) or None for _, signal in found], ""
    rows = [
        [entry.name, f"{signal['probability']:.2f}"]
        + [with_error(signal[name]["median"], _half_width(signal[name])) if name in signal else "" for name in names]
        + [", ".join(signal["matches"])]
        for entry, signal in found
    ]
    header = ["star", "probability", *(HEADINGS[name] for name in names), "matches"]
    listing = Listing("Signals", header, rows, "Medians, and half the 68% interval.")
    traces = []
    for label, likely in ("likely", True), ("doubtful", False):
        if own := [signal for _, signal in found if (signal["probability"] > LIKELY) == likely]:
            periods, amplitudes = (np.array([s[name]["median"] for s in own]) for name in ("period", "semi_amplitude"))
            traces.append(Trace("points", periods, amplitudes, label=label))
    chart = Chart("signals", "Every star's signals.", [Panel("period (d)", "K (m/s)", traces, log_x=True, log_y=True)])
    return Catalogue(
        entries, (), [*map(_leading, entries)], {}, [listing], [chart] if found else [], {}, {"signals": columns}
    )
