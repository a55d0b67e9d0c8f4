"""A star's phased curves, and its angular diameter against its radial displacement."""

import numpy as np

from nestcep.cepheid.data.physics import radius
from nestcep.cepheid.model.binary import ORBIT, orbit_velocity
from nestcep.cepheid.model.full import Curves, gain
from nestcep.cepheid.preparation import Prepared
from nestcep.comparison import Comparison
from nestcep.results import PHASES, Chart, Panel, Trace, band, points

CURVE_SAMPLES = 400


class Averaged:
    """Curves drawn from the posterior over all models."""

    def __init__(self, prepared: Prepared, result: Comparison) -> None:
        self.setup = prepared.fourier
        self.curves = [
            Curves(prepared.setup_of(e.labels), {n: v[rows] for n, v in e.samples.items()})
            for e, rows in result.draw(CURVE_SAMPLES)
        ]

    def stack(self, method: str, *arguments: object) -> np.ndarray:
        """One of the methods of `Curves` for every sample, (samples, values)."""
        parts = []
        for curves in self.curves:
            values = np.atleast_2d(getattr(curves, method)(*arguments))
            parts.append(np.broadcast_to(values, (len(curves.parameters["phi0"]), values.shape[1])))
        return np.vstack(parts)

    def parameter(self, name: str) -> np.ndarray:
        return np.concatenate([curves.parameters[name] for curves in self.curves])

    def errors(self, kind: str) -> np.ndarray:
        return self.setup.data.rows[kind].series.error * np.median(self.parameter(f"sigma_{kind}"))

    def phases(self, kind: str) -> np.ndarray:
        return self.stack("angles", kind).mean(axis=0) / (2 * np.pi) % 1


def _zero_points(values: np.ndarray, error: np.ndarray) -> np.ndarray:
    """How far each sample's offsets move all its rows (samples, rows) together, (samples, 1). The points are drawn
    in one place, so a band that kept this would look far wider than their scatter allows."""
    return np.average(values - values.mean(axis=0), axis=1, weights=error**-2.0, keepdims=True)


def _phased(averaged: Averaged, kind: str) -> Panel:
    rows = averaged.setup.data.rows[kind]
    phase, error = averaged.phases(kind), averaged.errors(kind)
    sources = rows.series.source if len(rows.offset_sd) else None
    labels = {"velocity": "velocity (km/s)", "diameter": "log₁₀ diameter (mas)"}
    label = labels.get(kind, f"dereddened {rows.label} (mag)")
    corrected = averaged.stack("corrected", kind)
    curve = band(PHASES, averaged.stack("predict", kind, 2 * np.pi * PHASES) - _zero_points(corrected, error))
    traces = [*points(phase, corrected.mean(axis=0), error, sources), curve]
    residuals = points(phase, averaged.stack("residuals", kind).mean(axis=0), error, sources)
    return Panel("phase", label, traces, residuals, invert_y=kind in ("light", "colour"))


def _diameters(averaged: Averaged) -> Panel:
    """Each size row as an angular diameter: the model's, moved by the row's residual."""
    setup, traces, diameters, errors = averaged.setup, [], [], []
    gains = np.concatenate([gain(setup, curves.parameters) for curves in averaged.curves])[:, None]
    phi0, distance = averaged.parameter("phi0")[:, None], averaged.parameter("distance_statistical")[:, None]
    for kind, rows in setup.data.rows.items():
        if rows.terms:
            swing, per_size = (gains * averaged.stack("integral", 2 * np.pi * averaged.phases(kind)), rows.terms[2])
            exponent = np.clip(averaged.stack("residuals", kind) / per_size, -3, 3)
            diameters.append((phi0 + swing) * 10**exponent)
            diameter = diameters[-1].mean(axis=0)
            errors.append(error := diameter * np.log(10) * averaged.errors(kind) / abs(per_size))
            label = "measured" if kind == "diameter" else f"from V and {rows.label}"
            traces += points(radius(swing, distance).mean(axis=0), diameter, error, np.full(len(error), label))
    across = np.concatenate([trace.x for trace in traces])
    displacement = np.linspace(across.min(), across.max(), 50)
    level = phi0 - _zero_points(np.hstack(diameters), np.hstack(errors))
    line = band(displacement, level + displacement / radius(1.0, distance))
    return Panel("radial displacement (R☉)", "angular diameter (mas)", [*traces, line])


def _orbit(prepared: Prepared, result: Comparison) -> Panel:
    """The best binary model's sample of median orbital period. Orbits of different periods cannot be averaged."""
    best = next(e for e in result.ranked if ORBIT[0] in e.samples)
    setup, samples = prepared.setup_of(best.labels), best.samples
    row = np.argsort(samples[ORBIT[0]])[[len(samples.array) // 2]]
    parameters = {name: values[row] for name, values in samples.items()}
    series = setup.data.rows["velocity"].series
    orbit = orbit_velocity(series.time, parameters)[0]
    residuals = Curves(setup, parameters).residuals("velocity")[0]
    phase, error = series.time / parameters[ORBIT[0]] % 1, series.error * parameters["sigma_velocity"]
    line = Trace("line", np.sort(phase), orbit[np.argsort(phase)])
    traces = [*points(phase, orbit + residuals, error, series.source), line]
    residual_traces = points(phase, residuals, error, series.source)
    return Panel("orbital phase", "velocity less pulsation (km/s)", traces, residual_traces)


def star_charts(prepared: Prepared, result: Comparison) -> list[Chart]:
    averaged = Averaged(prepared, result)
    data = prepared.fourier.data
    caption = "Phased curves averaged over the models, with 95% credible bands and residuals."
    if not data.is_basic:
        caption += " The sources' offsets are removed from both points and bands."
    charts = [Chart("curves", caption, [_phased(averaged, kind) for kind in data.rows])]
    caption = "Angular diameter against radial displacement, with the 95% band. The slope gives the distance."
    charts.append(Chart("diameter", caption, [_diameters(averaged)]))
    if prepared.companion is not None:
        charts.append(Chart("orbit", "The companion's orbit, for one posterior sample.", [_orbit(prepared, result)]))
    return charts
