"""The figures that every comparison gets."""

import textwrap

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nestcep.numerics.arviz_import import import_corner
from nestcep.report.style import COLOURS, GREY, MARKERS, new_figure, set_scale, shorten
from nestcep.results import IN_DOUBT, NEGLIGIBLE, Corner, ModelAverage

MAX_SHOWN = 12


def corner_plot(plot: Corner) -> Figure:
    samples, names = plot.samples.copy(), list(plot.labels)
    for column, (middle, top) in enumerate(np.percentile(samples, [50, 99], axis=0).T):
        if samples[:, column].min() > 0 and top > 20 * middle:  # a long tail would squeeze the bulk into one bin
            samples[:, column], names[column] = np.log10(samples[:, column]), f"log₁₀ {names[column]}"
    side = 1.8 + 1.3 * len(names)
    limits = np.percentile(samples, [0.1, 99.9], axis=0).T
    limits += np.where(np.ptp(limits, axis=1, keepdims=True) > 0, 0, [-0.5, 0.5])
    figure = Figure(figsize=(side, side))
    import_corner().corner(
        samples,
        fig=figure,
        labels=[textwrap.fill(shorten(name, 40), 20) for name in names],
        range=limits.tolist(),
        color=COLOURS[0],
        levels=(0.393, 0.865),
        smooth=1.0,
        max_n_ticks=3,
        labelpad=0.18,
        plot_datapoints=False,
        plot_density=False,
        fill_contours=True,
        quiet=True,
    )
    figure.subplots_adjust(left=1.3 / side, bottom=1.3 / side, right=0.98, top=0.98)
    for index, ax in enumerate(figure.axes):
        row, column = divmod(index, len(names))
        # Hidden ticks are most of a corner plot's drawing time.
        ax.set_visible(column <= row)
        ax.xaxis.set_visible(row == len(names) - 1)
        ax.yaxis.set_visible(column == 0 and row > 0)
        for axis in ax.xaxis, ax.yaxis:
            if axis.get_visible():  # a tick at the edge would touch the next panel's
                (low, high), ticks = axis.get_view_interval(), axis.get_majorticklocs()
                axis.set_ticks(ticks[np.abs(ticks - (low + high) / 2) < 0.44 * (high - low)])
    return figure


def probabilities(result: ModelAverage) -> Figure:
    """A grid where the models span two orders, and otherwise bars."""
    labels = [label for label in result.best.labels if label.endswith("order")]
    whole = all(isinstance(e.labels.get(label), int) for e in result.values() for label in labels)
    return _grid(result, *labels) if len(labels) == 2 and whole else _bars(result)


def _grid(result: ModelAverage, across: str, up: str) -> Figure:
    # Chains can leave an order unvisited.
    xs, ys = (
        {order: found.get(order, (0.0, 0.0)) for order in range(min(found), max(found) + 1)}
        for found in map(result.marginal, (across, up))
    )
    grid = np.zeros((len(ys), len(xs)))
    for name, evidence in result.items():
        grid[int(evidence.labels[up]) - min(ys), int(evidence.labels[across]) - min(xs)] += result.probabilities[name]
    figure = new_figure(6.4, 5.4)
    axes = figure.subplot_mosaic("t.\ngr", width_ratios=[5, 1], height_ratios=[1, 5])
    mesh = axes["g"].pcolormesh(list(xs), list(ys), np.maximum(grid, 1e-5), norm=LogNorm(1e-5, 1), cmap="Blues")
    for row, column in np.argwhere(grid >= 0.01):
        text = f"{100 * grid[row, column]:.0f}"
        axes["g"].text(list(xs)[column], list(ys)[row], text, ha="center", va="center", color="white", fontsize=7)
    axes["g"].set(xlabel=across.replace("_", " "), ylabel=up.replace("_", " "))
    for axis in axes["g"].xaxis, axes["g"].yaxis:
        axis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    axes["t"].bar(list(xs), [p for p, _ in xs.values()], color=COLOURS[0])
    axes["r"].barh(list(ys), [p for p, _ in ys.values()], color=COLOURS[0])
    axes["t"].set(xlim=axes["g"].get_xlim(), xticks=[], ylim=(0, 1), yticks=[0, 1], ylabel="marginal")
    axes["r"].set(ylim=axes["g"].get_ylim(), yticks=[], xlim=(0, 1), xticks=[0, 1], xlabel="marginal")
    figure.colorbar(
        mesh, ax=axes["r"], label="probability (%)", ticks=[1e-4, 0.01, 1], format=lambda p, _: f"{100 * p:g}"
    ).minorticks_off()
    return figure


def _bars(result: ModelAverage) -> Figure:
    top = {evidence.name for evidence in result.ranked[:MAX_SHOWN]}
    names = [name for name in result if name in top]
    figure = new_figure(8, 1.2 + 0.3 * len(names))
    left, right = figure.subplots(1, 2, sharey=True)
    rows, factors = np.arange(len(names)), [result.bayes_factor(name, result.best.name) for name in names]
    left.errorbar([f.log for f in factors], rows, xerr=[f.log_err for f in factors], fmt="o", color=COLOURS[0])
    errors = [result.probability_errors[name] for name in names]
    right.barh(rows, [result.probabilities[name] for name in names], xerr=errors, color=COLOURS[0])
    left.set_yticks(rows, map(shorten, names))
    left.set(xlabel="ln Bayes factor against the most probable", ylim=(len(names) - 0.5, -0.5))
    set_scale(left.xaxis, "symlog" if left.get_xlim()[0] < -30 else "linear")
    lowest, highest = min(f.log - f.log_err for f in factors), max(f.log + f.log_err for f in factors)
    left.set_xlim(1.3 * lowest - 0.5, 1.3 * highest + 0.5)
    right.set(xlabel="probability", xlim=(0, 1))
    return figure


def shares(result: ModelAverage, name: str) -> Figure:
    """An averaged posterior, with each model's part of it."""
    summary, figure = result.average(name), new_figure(6.4, 3.8)
    low, high = np.percentile(summary.samples, [0.1, 99.9])
    logarithmic = low > 0 and high > 30 * low
    edges = np.geomspace(low, high, 46) if logarithmic else np.histogram_bin_edges([low, high], 45)
    parts, probability = [], result.probabilities
    for fit in result.ranked:
        if name in fit.samples:
            fractions = np.histogram(fit.samples[name], edges)[0] / len(fit.samples.array)
            parts.append((fit.name, fractions * probability[fit.name] / summary.probability))
    named = [(f"{shorten(n)} ({probability[n]:.0%})", h) for n, h in parts[:6] if probability[n] > 0.005]
    rest = [("other models", sum(h for _, h in parts[len(named) :]))] if len(parts) > len(named) else []
    ax, floor = figure.subplots(), np.zeros(len(edges) - 1)
    for (label, heights), colour in zip(named + rest, [*COLOURS[: len(named)], GREY], strict=False):
        ax.stairs(floor + heights, edges, baseline=floor, fill=True, color=colour, label=label)
        floor = floor + heights
    ax.set(xlabel=result.presentation.axis_label(name), ylabel="probability per bin")
    set_scale(ax.xaxis, "log" if logarithmic else "linear")
    figure.legend(loc="outside right upper")
    return figure


def estimators(result: ModelAverage) -> Figure:
    """Each estimate less the adopted ln Z, for the models that carry weight."""
    checked = [e for e in result.evidences if e.verdict != NEGLIGIBLE]
    shown = sorted(checked, key=lambda e: e.verdict not in IN_DOUBT)[:MAX_SHOWN]
    methods = list(dict.fromkeys(method for e in shown for method in e.estimates))
    figure = new_figure(7.5, 1.4 + 0.11 * (len(methods) + 1) * len(shown))
    ax, handles = figure.subplots(), []
    for row, evidence in enumerate(shown):
        error = evidence.log_z_err
        ax.fill_betweenx([row - 0.45, row + 0.45], -error, error, color=GREY, alpha=0.3, linewidth=0)
    for index, method in enumerate(methods):
        found = [
            (row, e.estimates[method].log_z - e.log_z, e.estimates[method].log_z_err)
            for row, e in enumerate(shown)
            if method in e.estimates
        ]
        rows, gaps, errors = np.array(found).T
        colour, marker = COLOURS[index % len(COLOURS)], MARKERS[index % len(MARKERS)]
        look = {"color": colour, "marker": marker, "linestyle": "", "markersize": 4}
        ax.errorbar(gaps, rows + 0.8 * ((index + 0.5) / len(methods) - 0.5), xerr=errors, **look)  # type: ignore[arg-type]
        handles.append(Line2D([], [], label=method.replace("_", " "), **look))  # type: ignore[arg-type]
    ax.set_yticks(range(len(shown)), [shorten(evidence.name) for evidence in shown])
    ax.set(xlabel="estimate − adopted ln Z", ylim=(len(shown) - 0.5, -0.5))
    figure.legend(handles=handles, loc="outside upper center", ncols=4)
    return figure
