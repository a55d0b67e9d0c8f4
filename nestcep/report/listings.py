"""A result as tables of text, for the terminal and the report."""

from collections.abc import Mapping

import numpy as np

from nestcep.readers import describe
from nestcep.results import Listing, ModelAverage, Presentation, Summary, with_error
from nestcep.results.evidence import NEGLIGIBLE, SIDE_ESTIMATES
from nestcep.results.sensitivity import sensitivity


def headline(result: ModelAverage) -> str:
    """The application's answer, or else the most probable model."""
    best = result.best
    if len(result) == 1 and result.evidences:
        return result.presentation.headline or f"ln Z = {with_error(best.log_z, best.log_z_err)}"
    return result.presentation.headline or f"{best.name}, with probability {result.probabilities[best.name]:.3f}"


def _posteriors(title: str, summaries: Mapping[str, Summary], shown: Presentation) -> Listing:
    rows = []
    for name, summary in summaries.items():
        low, high = (with_error(x, (summary.q84 - summary.q16) / 2).split(" ±")[0] for x in (summary.q16, summary.q84))
        rows.append([shown.label(name), with_error(summary.mean, summary.sd), shown.unit(name), f"{low} to {high}"])
    return Listing(title, ["quantity", "mean ± sd", "unit", "68% interval"], rows)


def summary(result: ModelAverage, most: int) -> list[Listing]:
    """The tables that give the answer. The averages lead if one of them is the answer."""
    shown, best, summaries = result.presentation, result.best, result.averaged
    averaged = _posteriors("Averaged over the models", summaries, shown)
    own = {n: Summary.of(values) for n, values in best.samples.items() if not shown.averaged and n not in summaries}
    return [
        *([averaged, *shown.summary] if shown.featured else [*shown.summary, averaged]),
        _posteriors(f"Given {best.name}", own, shown),
        models(result, most),
    ]


def models(result: ModelAverage, most: int | None) -> Listing:
    name = "model" if most is None or len(result) <= most else f"model (top {most} of {len(result)})"
    header, *rows = result.rows(most)
    unequal = np.ptp(np.log(list(result.model_priors.values()))) > 1e-9
    sentences = ["The models have unequal priors, so their probabilities do not follow ln Z alone."] if unequal else []
    if "search reach" in header:
        sentences.append("A mode whose basin holds less of the prior than the search reach may have been missed.")
    return Listing("Models", [name, *header[1:]], rows, " ".join(sentences))


def _estimates(result: ModelAverage) -> Listing:
    checked = [evidence for evidence in result.evidences if evidence.verdict != NEGLIGIBLE]
    methods = list(dict.fromkeys(method for e in checked for method in [*e.estimates, *e.declined]))
    methods = [method for method in methods if any(method in e.estimates for e in checked)]
    rows = [
        [e.name, *(str(e.estimates.get(method, "declined" if method in e.declined else "")) for method in methods)]
        + [
            max(
                (f"{e.estimates[m].diagnostics['pareto_k']:.2f}" for m in SIDE_ESTIMATES if m in e.estimates),
                key=float,
                default="",
            )
        ]
        + [f"{e.estimates['nested'].diagnostics['insertion_p']:.2f}" if "nested" in e.estimates else ""]
        + [f"{e.calls:,}"]
        for e in checked
    ]
    reasons = dict.fromkeys(f"{name} declined: {reason}" for e in checked for name, reason in e.declined.items())
    header = ["model", *(method.replace("_", " ") for method in methods), "Pareto k", "insertion p", "calls"]
    adopted = "The adopted ln Z pools the draws of reweighted and importance; the others are checks on it."
    if any("bridge" in method for method in methods):
        adopted = "The adopted ln Z pools the two sides' chains where there are any, and otherwise their bridges."
    return Listing("Estimates of ln Z", header, rows, " ".join([adopted, *reasons]))


def _scores(result: ModelAverage) -> Listing:
    names = list(dict.fromkeys(name for e in result.evidences for name in e.scores))
    rows = [[e.name, *(str(e.scores.get(name, "")) for name in names)] for e in result.evidences if e.scores]
    caption = "These are not evidences. Lower is better for the criteria, and higher for leave-one-out (elpd)."
    loo = [e.scores["loo"] for e in result.evidences if "loo" in e.scores]
    if unreliable := max((score.diagnostics["unreliable"] for score in loo), default=0):
        caption += f" Up to {unreliable} data have a Pareto k above 0.7; refit_loo gets those right."
    return Listing("Criteria and cross-validation", ["model", *names], rows, caption)


def _rounds(result: ModelAverage) -> Listing:
    rows = [
        [e.name, str(number), attempt.method, "; ".join(attempt.problems) or "passed"]
        for e in result.evidences
        if len(e.rounds) > 1
        for number, attempt in enumerate(e.rounds, 1)
    ]
    return Listing("Models that needed more effort", ["model", "round", "method", "outcome"], rows)


def _marginals(result: ModelAverage) -> Listing:
    rows = [
        [label.replace("_", " "), str(value), f"{p:.3f} ± {error:.3f}"]
        for label in result.best.labels
        for value, (p, error) in result.marginal(label).items()
        if p >= 5e-4
    ]
    header = ["label", "value", "probability"]
    return Listing("Marginal probabilities", header, rows if len(result.best.labels) > 1 else [])


def sensitivity_listing(result: ModelAverage, quantity: str | None) -> Listing:
    """The prior-sensitivity table, for the most probable model and one averaged quantity."""
    best, rows = f"P({result.best.name})", []
    for row in sensitivity(list(result.values()), result.log_weights, quantity, (0.5, 2.0)):
        numbers = [f"{row[best]:.3f}", *([with_error(row["mean"], row["sd"])] if quantity else [])]
        cells = ["" if np.isnan(row[best]) else number for number in numbers]
        rows.append([row["prior"], f"× {row['width']:g}", *cells, row["note"]])
    header = ["prior", "width", best, *([result.presentation.axis_label(quantity)] if quantity else []), ""]
    return Listing("Prior sensitivity", header, rows, "By reweighting, which cannot see a mode outside the old prior.")


def _files(result: ModelAverage) -> list[Listing]:
    """What was read from each file. A result from arrays has no such record."""
    described = map(describe, result.presentation.extra.get("read", ()))
    return [Listing(f"Read from {own.pop('file')}", ["", "as read"], [*map(list, own.items())]) for own in described]


def details(result: ModelAverage) -> list[Listing]:
    priors = Listing(f"Priors of {result.best.name}", ["parameter", "prior"], [*map(list, result.best.priors.items())])
    settings = [
        [name, ", ".join(value) if isinstance(value, list | tuple) else str(value)]
        for name, value in result.settings.items()
        if value not in (None, (), [])
    ]
    run = Listing("Settings and versions", ["setting", "value"], settings + [*map(list, result.versions.items())])
    general = [_marginals(result), _estimates(result), _rounds(result), _scores(result)]
    return [*general, *result.presentation.listings, *_files(result), priors, run]
