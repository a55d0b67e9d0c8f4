"""Drawing an application's charts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from nestcep.report.style import COLOURS, MARKERS, new_figure, set_scale, shorten
from nestcep.results import Chart, Panel, Trace

MAX_LEGEND = 20


def draw_chart(chart: Chart) -> Figure:
    columns = min(len(chart.panels), 3 if len(chart.panels) in (3, 5, 6, 9) else 2)
    rows = -(-len(chart.panels) // columns)
    figure = new_figure(6.4 if columns == 1 else 10.5, 4.2 * rows)
    for panel, cell in zip(chart.panels, figure.subfigures(rows, columns, squeeze=False).flat, strict=False):
        heights = [3, 1] if panel.residuals else [1]
        _draw_panel(panel, cell.subplots(len(heights), sharex=True, height_ratios=heights, squeeze=False)[:, 0])
    return figure


def _draw_panel(panel: Panel, axes: np.ndarray) -> None:
    for ax, traces, label in zip(axes, (panel.traces, panel.residuals), (panel.y_label, "residual"), strict=False):
        for index, trace in enumerate(traces):
            _draw_trace(ax, trace, index)
        ax.set_ylabel(label)
        if not panel.log_y:
            _frame(ax, traces)
        if panel.invert_y:
            ax.invert_yaxis()
    if panel.residuals:
        axes[1].axhline(0, color="black", linewidth=0.7)
    axes[-1].set_xlabel(panel.x_label)
    set_scale(axes[-1].xaxis, "log" if panel.log_x else "linear")
    if panel.log_y:
        set_scale(axes[0].yaxis, "log")
        low, high = axes[0].get_ylim()
        axes[0].yaxis.set_major_locator(LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5)))
    if 1 < sum(bool(trace.label) for trace in panel.traces) <= MAX_LEGEND:
        axes[0].legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=0.6, handletextpad=0.1, fontsize=7
        )


def _frame(ax: Axes, traces: list[Trace]) -> None:
    """Set limits of y that a wild point or a huge error bar cannot stretch."""
    if any(trace.kind == "points" for trace in traces):
        values = np.concatenate([trace.y for trace in traces])
        low, high = np.nanpercentile(values, [5, 95])
        middle, reach = (low + high) / 2, 2.5 * (high - low)
        shown = values[np.abs(values - middle) <= reach]
        bands = [edge for t in traces if t.kind == "line" for edge in (t.low, t.high) if edge is not None]
        shown = np.concatenate([shown, *(np.clip(edge, middle - reach, middle + reach) for edge in bands)])
        if margin := 0.08 * np.ptp(shown):
            ax.set_ylim(shown.min() - margin, shown.max() + margin)


def _draw_trace(ax: Axes, trace: Trace, index: int) -> None:
    colour, label = COLOURS[index % len(COLOURS)], shorten(trace.label, 16)
    if trace.kind == "bars":
        bars = ax.vlines(trace.x, 0, trace.y, color=colour, linewidth=2 if len(trace.x) < 300 else 0.8, label=label)
        bars.sticky_edges.y.append(0)  # type: ignore[union-attr]
    elif trace.kind == "line":
        ax.plot(trace.x, trace.y, color="black", linewidth=1, zorder=4, label=label)
        if trace.low is not None and trace.high is not None:
            ax.fill_between(trace.x, trace.low, trace.high, color="black", alpha=0.22, linewidth=0, zorder=3)
    else:
        if trace.low is not None and trace.high is not None:
            # One broken line draws far faster than a bar for each point.
            ends = np.column_stack([trace.low, trace.high, np.full(len(trace.x), np.nan)])
            ax.plot(np.repeat(trace.x, 3), ends.ravel(), color=colour, linewidth=0.6, alpha=0.45)
        marker = MARKERS[index % len(MARKERS)]
        ax.plot(trace.x, trace.y, marker, color=colour, markersize=3, markeredgewidth=0, label=label)
