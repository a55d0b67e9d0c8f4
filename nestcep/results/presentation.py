"""What an application wants shown, as plain data. It is stored with the result, so a report needs no model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nestcep.model import Samples

# Where a phased curve is drawn.
PHASES = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Trace:
    """`kind` is "points" (`low` and `high` are error bars), "line" (they bound a band) or "bars"."""

    kind: str
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    label: str = ""


@dataclass(frozen=True)
class Panel:
    """One plot, with a strip of `residuals` beneath it if there are any."""

    x_label: str
    y_label: str
    traces: list[Trace]
    residuals: list[Trace] = field(default_factory=list)
    invert_y: bool = False
    log_x: bool = False
    log_y: bool = False


@dataclass(frozen=True)
class Chart:
    """A figure. `name` becomes its file name."""

    name: str
    caption: str
    panels: list[Panel]


@dataclass(frozen=True)
class Corner:
    """A corner plot of equally weighted samples (n, len(labels))."""

    title: str
    labels: list[str]
    samples: np.ndarray


@dataclass(frozen=True)
class Listing:
    """A table of text."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str = ""


@dataclass(frozen=True)
class Presentation:
    """
    Attributes
    ----------
    headline
        The answer in a few words.
    averaged
        The quantities to average and show. `featured` is the one to draw with each model's share.
    labels
        A readable name and a unit for each quantity.
    corners
        By default, one of the most probable model's parameters.
    notes
        What the reader must know about this result.
    summary
        Tables that belong with the result; `listings` are those of detail.
    extra
        More keys for the JSON object.
    """

    title: str = "Model comparison"
    headline: str = ""
    averaged: list[str] = field(default_factory=list)
    featured: str = ""
    labels: dict[str, list[str]] = field(default_factory=dict)
    corners: list[Corner] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    summary: list[Listing] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)

    def label(self, name: str) -> str:
        return self.labels.get(name, [name])[0]

    def unit(self, name: str) -> str:
        return self.labels.get(name, ["", ""])[1]

    def axis_label(self, name: str) -> str:
        return f"{self.label(name)} ({self.unit(name)})" if self.unit(name) else self.label(name)

    def corner(self, title: str, samples: Samples, names: Sequence[str]) -> Corner:
        return Corner(title, [self.axis_label(name) for name in names], samples.columns(names))


def points(x: np.ndarray, y: np.ndarray, error: np.ndarray, groups: np.ndarray | None = None) -> list[Trace]:
    """Measurements, as one trace for each group."""
    groups = np.full(len(x), "") if groups is None else groups
    rows = {str(group): groups == group for group in np.unique(groups)}
    return [Trace("points", x[r], y[r], (y - error)[r], (y + error)[r], group) for group, r in rows.items()]


def band(x: np.ndarray, curves: np.ndarray, label: str = "") -> Trace:
    """The median of posterior curves (n, len(x)), in their 95% credible band."""
    low, median, high = np.nanpercentile(curves, [2.5, 50, 97.5], axis=0)
    return Trace("line", x, median, low, high, label)
