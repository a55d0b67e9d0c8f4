"""Results on disk. docs/result-format.md describes the format."""

import sys
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path
from typing import Any

from nestcep.engines.run import NestedRun
from nestcep.estimators import Estimate, Score
from nestcep.model import Samples
from nestcep.results.evidence import Evidence, ModelFit, Round
from nestcep.results.files import write_files
from nestcep.results.hdf5 import decode, encode
from nestcep.results.model_average import ModelAverage
from nestcep.results.presentation import Chart, Corner, Listing, Panel, Presentation, Trace

KIND, FILE_NAME = "nestcep result", "result.h5"
UNSTORED = "model", "trail"
PLAIN_FIELDS = "model_priors", "settings", "versions", "visits"


def fit_to_tree(fit: ModelFit) -> dict[str, Any]:
    """The fields of a `ModelFit` or an `Evidence` as plain data, and those that are dataclasses as dictionaries."""
    plain = asdict(replace(fit, **{name: None for name in (*UNSTORED, "samples") if hasattr(fit, name)}))  # type: ignore[arg-type]
    samples = {"names": fit.samples.names, "array": fit.samples.array}
    return {name: value for name, value in plain.items() if name not in UNSTORED} | {"samples": samples}


def _fit_from_tree(tree: dict[str, Any]) -> ModelFit:
    """A fit with no evidence. In format version 2 it also has an evidence's fields, which are empty and ignored."""
    parts = {field.name: tree[field.name] for field in fields(ModelFit) if field.name not in UNSTORED}
    parts["samples"] = Samples(**tree["samples"])
    return ModelFit(**parts)


def evidence_from_tree(tree: dict[str, Any]) -> Evidence:
    rounds = [Round(**r | {"estimates": {k: Estimate(**e) for k, e in r["estimates"].items()}}) for r in tree["rounds"]]
    scores = {name: Score(**score) for name, score in tree["scores"].items()}
    run = tree["run"] and NestedRun(**tree["run"])
    built: dict[str, Any] = {"rounds": rounds, "samples": Samples(**tree["samples"]), "run": run, "scores": scores}
    return Evidence(**tree | built)


def _presentation_from_tree(tree: dict[str, Any]) -> Presentation:
    def panel(node: dict[str, Any]) -> Panel:
        traces: dict[str, Any] = {part: [Trace(**trace) for trace in node[part]] for part in ("traces", "residuals")}
        return Panel(**node | traces)

    built: dict[str, Any] = {part: [Listing(**listing) for listing in tree[part]] for part in ("summary", "listings")}
    built["charts"] = [Chart(**chart | {"panels": [*map(panel, chart["panels"])]}) for chart in tree["charts"]]
    built["corners"] = [Corner(**corner) for corner in tree["corners"]]
    return Presentation(**tree | built)


def save(result: ModelAverage, folder: Path) -> Path:
    """Write a result, after setting aside any different one that is in the folder."""
    tree = {"models": [fit_to_tree(fit) for fit in result.values()], "presentation": asdict(result.presentation)}
    content = encode(KIND, tree | {name: getattr(result, name, None) for name in PLAIN_FIELDS})
    path = folder / FILE_NAME
    if path.is_file() and (earlier := path.read_bytes()) != content:
        aside = next(p for n in count(1) if not (p := folder / f"result-earlier-{n}.h5").exists())
        write_files({aside.name: earlier}, folder)
        print(f"{path} held a different result, which is kept as {aside.name}.", file=sys.stderr)
    write_files({FILE_NAME: content}, folder)
    return path


def read(place: Path) -> dict[str, Any]:
    """The fields of a stored result, from its folder or the file itself. They include `visits` only if it has them."""
    tree = decode(KIND, place if place.is_file() else place / FILE_NAME)
    parts = {name: tree[name] for name in PLAIN_FIELDS if tree.get(name) is not None}
    fits = [(_fit_from_tree if "visits" in parts else evidence_from_tree)(model) for model in tree["models"]]
    presentation = _presentation_from_tree(tree["presentation"])
    return parts | {"fits": {fit.name: fit for fit in fits}, "presentation": presentation}
