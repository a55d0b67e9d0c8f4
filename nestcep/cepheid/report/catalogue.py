"""Many stars as one table, and the period-radius and period-luminosity relations through them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nestcep.comparison import Comparison
from nestcep.model import LinearGaussian
from nestcep.numerics.weights import normalise, resample
from nestcep.results import (
    UNCHECKED,
    VERIFIED,
    Catalogue,
    Chart,
    Entry,
    Listing,
    Panel,
    Summary,
    band,
    points,
    with_error,
)

PIVOT = 1.2
# A relation's intrinsic scatter is tried on a grid of SCATTERS values, and its posterior has LINE_SAMPLES samples.
SCATTERS, LINE_SAMPLES = 3000, 10_000
FEWEST_STARS = 4
# Stars further than this many standard deviations from a relation, such as Type II Cepheids, are left out of it.
CLIP = 4.0
COLUMNS = ("distance", "distance_statistical", "radius", "absolute_magnitude", "angular_diameter", "projection_factor")


def entry_details(result: Comparison) -> dict[str, Any]:
    """What the catalogue needs of a star beyond its averages: for each relation a value, its error, and the part
    of that error which is the projection factor's, and so the same for all stars."""
    extra = result.presentation.extra
    shared = extra.get("error_budget", {}).get("projection factor", 0.0) / np.log(10)
    log_radius = np.log10(result.average("radius").samples)
    relations = {"radius": (log_radius.mean(), log_radius.std(), shared)}
    if "absolute_magnitude" in result.best.samples:
        magnitude = result.average("absolute_magnitude")
        relations["luminosity"] = (magnitude.mean, magnitude.sd, 5 * shared)
    return {
        "period": extra["catalogue_period"],
        "constrained": extra["distance_constrained"],
        "not_to_quote": () if extra["distance_constrained"] else set(COLUMNS) - {"angular_diameter"},
        "relations": relations,
    }


@dataclass(frozen=True)
class Line:
    """Posterior samples of y = level + slope · x + N(0, scatter²)."""

    level: np.ndarray
    slope: np.ndarray
    scatter: np.ndarray


def fit_line(x: np.ndarray, y: np.ndarray, error: np.ndarray) -> Line:
    """With flat priors: the line is integrated out for each scatter on a grid, then drawn."""
    rng, design = np.random.default_rng(0), np.vander(x, 2, increasing=True)
    scatters = np.linspace(0, 3 * (y.std() + error.min()), SCATTERS)

    def line(scatter: np.ndarray) -> LinearGaussian:
        return LinearGaussian(design, y, np.hypot(error, scatter[:, None]), 0, np.inf)

    chosen = resample(normalise(line(scatters).log_evidence), LINE_SAMPLES, rng)
    level, slope = line(scatters[chosen]).draw(rng.standard_normal((LINE_SAMPLES, 2)))[0].T
    return Line(level, slope, scatters[chosen])


def _fit_with_clipping(x: np.ndarray, y: np.ndarray, error: np.ndarray) -> tuple[Line, np.ndarray]:
    """The line, and which stars it keeps. Each suspect is judged by the line through the others."""
    kept = np.ones(len(x), bool)
    while kept.sum() > 2 * FEWEST_STARS:
        design = np.vander(x[kept], 2)
        leverage = (design * np.linalg.pinv(design).T).sum(axis=1)
        line = fit_line(x[kept], y[kept], error[kept])
        misses = (y - line.level.mean() - line.slope.mean() * x) / np.hypot(error, np.median(line.scatter))
        suspect = np.flatnonzero(kept)[np.argmax(misses[kept] ** 2 / (1.001 - leverage))]
        others = kept & (np.arange(len(x)) != suspect)
        line = fit_line(x[others], y[others], error[others])
        predicted = line.level + line.slope * x[suspect]
        sd = np.sqrt(predicted.var() + np.mean(line.scatter**2) + error[suspect] ** 2)
        if abs(y[suspect] - predicted.mean()) < CLIP * sd:
            break
        kept = others
    return fit_line(x[kept], y[kept], error[kept]), kept


def _relation(entries: list[Entry], name: str, label: str) -> tuple[dict[str, Any], Panel] | None:
    trusted = [e for e in entries if e.verdict in (VERIFIED, UNCHECKED)]
    usable = [e for e in trusted if e.details["constrained"] and name in e.details["relations"]]
    x = np.log10([e.details["period"] for e in usable]) - PIVOT
    if len(usable) < FEWEST_STARS or len(set(x)) < 3:
        return None
    y, total, shared = np.array([e.details["relations"][name] for e in usable]).T
    error = np.sqrt(np.maximum(total**2 - shared**2, (0.05 * total) ** 2))
    line, kept = _fit_with_clipping(x, y, error)
    fit: dict[str, Any] = {part: Summary.of(getattr(line, part)).as_dict() for part in ("level", "slope", "scatter")}
    fit |= {"pivot": PIVOT, "level_systematic": float(np.median(shared)), "stars": int(kept.sum())}
    fit["left_out"] = [e.name for e, keep in zip(usable, kept, strict=True) if not keep]
    grid = np.linspace(x.min(), x.max(), 50)
    traces = [
        *points(x + PIVOT, y, error, np.where(kept, "fitted", "left out")),
        band(grid + PIVOT, line.level[:, None] + line.slope[:, None] * grid),
    ]
    return fit, Panel("log₁₀ period (d)", label, traces, invert_y=name == "luminosity")


def build_catalogue(entries: list[Entry]) -> Catalogue:
    labels = {"radius": "log₁₀ radius (R☉)", "luminosity": "absolute V magnitude"}
    fitted = {name: found for name, label in labels.items() if (found := _relation(entries, name, label))}
    rows = [
        [labels[name], *(with_error(fit[part]["mean"], fit[part]["sd"]) for part in ("level", "slope", "scatter"))]
        + [f"{fit['level_systematic']:.3f}", str(fit["stars"]), ", ".join(fit["left_out"])]
        for name, (fit, _) in fitted.items()
    ]
    level = f"at log P = {PIVOT}"
    header = ["quantity", level, "slope", "intrinsic scatter", "level's error from p", "stars", "left out"]
    listing = Listing("Relations", header, rows, "Fitted to the verified stars whose distance the data constrain.")
    panels = [panel for _, panel in fitted.values()]
    chart = Chart("relations", "Period-radius and period-luminosity relations, with 95% bands.", panels)
    leading = [{"period": e.details.get("period"), "constrained": e.details.get("constrained")} for e in entries]
    meta = {"relations": {name: fit for name, (fit, _) in fitted.items()}}
    return Catalogue(entries, COLUMNS, leading, {"period": "d"}, [listing], [chart] if fitted else [], meta)
