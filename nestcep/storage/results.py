"""Results on disk. docs/result-format.md describes the format."""

import sys
from dataclasses import asdict, fields
from itertools import count
from pathlib import Path
from typing import Any

from nestcep.comparison.result import Comparison
from nestcep.engines.run import NestedRun
from nestcep.estimators import Estimate, Score
from nestcep.model.samples import Samples
from nestcep.presentation import Chart, Corner, Listing, Panel, Presentation, Trace
from nestcep.results.evidence import Evidence, Round
from nestcep.storage.archive import decode, encode
from nestcep.storage.files import write_atomically

KIND, FILE_NAME = "nestcep result", "result.h5"
UNSTORED = "model", "trail"


def evidence_to_tree(evidence: Evidence) -> dict[str, Any]:
    plain = {field.name: getattr(evidence, field.name) for field in fields(evidence) if field.name not in UNSTORED}
    return plain | {
        "rounds": [asdict(attempt) for attempt in evidence.rounds],
        "samples": {"names": evidence.samples.names, "array": evidence.samples.array},
        "run": evidence.run and asdict(evidence.run),
        "scores": {name: asdict(score) for name, score in evidence.scores.items()},
    }


def evidence_from_tree(tree: dict[str, Any]) -> Evidence:
    rounds = [Round(**r | {"estimates": {k: Estimate(**e) for k, e in r["estimates"].items()}}) for r in tree["rounds"]]
    scores = {name: Score(**score) for name, score in tree["scores"].items()}
    built: dict[str, Any] = {
        "rounds": rounds,
        "samples": Samples(**tree["samples"]),
        "run": tree["run"] and NestedRun(**tree["run"]),
        "scores": scores,
    }
    return Evidence(**tree | built)


def _presentation_from_tree(tree: dict[str, Any]) -> Presentation:
    def panel(node: dict[str, Any]) -> Panel:
        traces: dict[str, Any] = {part: [Trace(**trace) for trace in node[part]] for part in ("traces", "residuals")}
        return Panel(**node | traces)

    built: dict[str, Any] = {part: [Listing(**listing) for listing in tree[part]] for part in ("summary", "listings")}
    built["charts"] = [Chart(**chart | {"panels": [*map(panel, chart["panels"])]}) for chart in tree["charts"]]
    built["corners"] = [Corner(**corner) for corner in tree["corners"]]
    return Presentation(**tree | built)


def to_bytes(result: Comparison) -> bytes:
    tree = {
        "models": [evidence_to_tree(evidence) for evidence in result.values()],
        "model_priors": result.model_priors,
        "settings": result.settings,
        "versions": result.versions,
        "presentation": asdict(result.presentation),
        "visits": result.visits,
    }
    return encode(KIND, tree)


def write(content: bytes, folder: Path) -> Path:
    """Write a result's bytes, after setting aside any different result."""
    path = folder / FILE_NAME
    if path.is_file() and (earlier := path.read_bytes()) != content:
        aside = next(p for n in count(1) if not (p := folder / f"result-earlier-{n}.h5").exists())
        write_atomically(aside, earlier)
        print(f"{path} held a different result, which is kept as {aside.name}.", file=sys.stderr)
    write_atomically(path, content)
    return path


def load(place: Path) -> Comparison:
    """From a folder, or from a result file itself."""
    tree = decode(KIND, place if place.is_file() else place / FILE_NAME)
    evidences = {model["name"]: evidence_from_tree(model) for model in tree["models"]}
    presentation = _presentation_from_tree(tree["presentation"])
    return Comparison(
        evidences, tree["model_priors"], tree["settings"], tree["versions"], presentation, visits=tree.get("visits")
    )
