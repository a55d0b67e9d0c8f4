"""A system's figures: the probability of a planet against period, phased curves, and residuals."""

import numpy as np

from nestcep.orbits import orbit_velocities
from nestcep.planets.report.detections import LIKELY, Detection, Detections, thin
from nestcep.planets.report.typical_fit import TypicalFit
from nestcep.results import PHASES, Chart, Panel, Trace, band, points


def _phased(detections: Detections, signal: Detection) -> Panel:
    chosen, noise = thin(np.arange(len(signal.rows))), detections.noise
    orbits = detections.elements[signal.rows[chosen], signal.slots[chosen]][:, None, :]
    period, sources = np.median(signal.values["period"]), noise.series.source
    residuals, errors = detections.noise_at(signal.rows)
    phase, own = noise.time / period % 1, orbit_velocities(noise.time, orbits).mean(axis=0)
    traces = [*points(phase, own + residuals, errors, sources), band(PHASES, orbit_velocities(period * PHASES, orbits))]
    return Panel(f"phase at {period:.6g} d", "velocity (m/s)", traces, points(phase, residuals, errors, sources))


def _against_period(detections: Detections) -> Panel:
    periods = detections.elements[:, :, 0]
    known = periods[np.isfinite(periods)]
    shortest, longest = min(known.min(initial=1), 1), max(known.max(initial=1), detections.noise.baseline)
    edges = np.geomspace(shortest * 0.9, longest * 1.1, 150)
    centres = np.sqrt(edges[1:] * edges[:-1])
    # Each bar spans two bins, so that no peak is cut in two.
    heights = [((periods > a) & (periods <= b)).any(axis=1).mean() for a, b in zip(edges[:-2], edges[2:], strict=True)]
    bars = Trace("bars", centres[:-1] * np.sqrt(edges[1] / edges[0]), np.array(heights))
    return Panel("period (d)", "probability of a planet", [bars], log_x=True)


def system_charts(detections: Detections, fit: TypicalFit, periodogram: Panel) -> list[Chart]:
    noise, residuals, errors = detections.noise, fit.residuals, fit.errors
    origin = 2_450_000 if noise.epoch > 2e6 else 0
    time, sources = noise.series.time - origin, noise.series.source
    timeline = Panel(
        f"time − {origin} (d)" if origin else "time (d)",
        "velocity − median (m/s)",
        points(time, noise.values, errors, sources),
        points(time, residuals, errors, sources),
    )
    removed = "other planets, offsets, trend, activity and any interaction"
    likely = [_phased(detections, signal) for signal in detections.planets if signal.probability > LIKELY]
    caption = "The probability of a planet within a bar's width of each period, averaged over the counts."
    charts = [Chart("periods", caption, [_against_period(detections)])]
    if likely:
        charts.append(Chart("phased", f"Each likely planet with its 95% band, after removing the {removed}.", likely))
    caption = (
        "The velocities, and their residuals from the averaged model; errors include the jitter. Then the "
        "periodogram of what the likely signals leave, whose highest peak passes the line by chance once in 100 times."
    )
    return [*charts, Chart("residuals", caption, [timeline, periodogram])]
