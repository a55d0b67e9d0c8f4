"""The report: one HTML page that holds its own pictures, and each figure as a PDF."""

import warnings
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from nestcep.report import figures, listings
from nestcep.report.charts import draw_chart
from nestcep.report.style import RC, to_files
from nestcep.results import IN_DOUBT, NEGLIGIBLE, ModelAverage
from nestcep.results.files import slug, write_files

TEMPLATES = Environment(loader=PackageLoader("nestcep.report"), autoescape=True, undefined=StrictUndefined)
MAX_CORNER = 8


def _figures(result: ModelAverage, featured: str | None) -> Iterator[tuple[str, str, Figure]]:
    """A file name, a caption and the figure."""
    shown = result.presentation
    if featured:
        caption = f"The {shown.label(featured)} averaged over the models, with each model's share."
        yield "averaged", caption, figures.shares(result, featured)
    if len(result) > 1:
        yield "probabilities", "The models' probabilities.", figures.probabilities(result)
    for chart in shown.charts:
        yield slug(chart.name), chart.caption, draw_chart(chart)
    finite = [name for name, values in result.best.samples.items() if np.isfinite(values).all()]
    plots = shown.corners or [shown.corner(result.best.name, result.best.samples, finite[:MAX_CORNER])]
    for number, plot in enumerate(plots, 1):
        caption = f"Posterior of {plot.title}. Contours hold 39% and 86% (1 and 2 σ)."
        yield f"corner-{number}" if len(plots) > 1 else "corner", caption, figures.corner_plot(plot)
    if result.evidences:
        caption = "The estimators side by side. The grey band is the error of the adopted ln Z."
        yield "estimators", caption, figures.estimators(result)


def render_figures(drawn: Iterator[tuple[str, str, Figure]]) -> tuple[list[dict[str, str]], dict[str, bytes]]:
    """The pictures for a page, and the PDF files by relative path."""
    pictures, files = [], {}
    with rc_context(RC), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, caption, figure in drawn:
            png, files[f"figures/{name}.pdf"] = to_files(figure)
            pictures.append({"name": name, "caption": caption, "png": b64encode(png).decode()})
    return pictures, files


def render_report(result: ModelAverage) -> dict[str, bytes]:
    """The report's files by relative path."""
    averaged = result.averaged
    featured = result.presentation.featured if result.presentation.averaged else next(iter(averaged), None)
    pictures, files = render_figures(_figures(result, featured))
    page = TEMPLATES.get_template("report.html").render(
        result=result,
        shown=result.presentation,
        headline=listings.headline(result),
        in_doubt=[e for e in result.ranked if e.verdict in IN_DOUBT],
        checked=[e for e in result.ranked if e.verdict != NEGLIGIBLE],
        summary=listings.summary(result, 8),
        details=listings.details(result),
        everything=listings.models(result, None),
        pictures=pictures,
    )
    return files | {"report.html": page.encode()}


def write_report(result: ModelAverage, folder: Path) -> Path:
    write_files(render_report(result), folder)
    return folder / "report.html"


def notebook_table(result: ModelAverage) -> str:
    macros: Any = TEMPLATES.get_template("macros.html").module
    return str(macros.table(listings.models(result, 20)))
