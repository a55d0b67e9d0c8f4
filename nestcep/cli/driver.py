"""Running a command's analyses, and writing and printing their results."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from loky import cpu_count

from nestcep.cli import status, terminal
from nestcep.comparison.api import rank
from nestcep.comparison.evidence import UNVERIFIED
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import run_session
from nestcep.comparison.settings import Settings
from nestcep.model import Model
from nestcep.parallel.runner import Runner
from nestcep.presentation import Listing
from nestcep.storage.files import slug

Job = Callable[[Runner, Settings], Comparison]
DEFAULT_OUT = Path("nestcep-out")


def run_jobs(
    analyses: Mapping[str, Job], *, out: Path | None, as_json: bool, jobs: int | None, **options: Any
) -> int:
    """Returns the exit status."""
    worst = status.DONE
    for job in analyses.values():
        result = run_session(job, jobs=jobs or cpu_count(), progress=True, **options)
        folder = out if out and len(analyses) == 1 else (out or DEFAULT_OUT) / slug(result.presentation.title)
        result.save(folder)
        report = result.report(folder)
        if as_json:
            terminal.print_json(result.as_dict())
        else:
            terminal.print_summary(result, report)
        worst = max(worst, status.UNVERIFIED * (result.verdict == UNVERIFIED))
    return worst


def run_quick(subjects: Iterable[tuple[str, list[Model]]], *, as_json: bool, seed: int, **_: Any) -> int:
    for name, models in subjects:
        table = rank(models, seed=seed)
        if as_json:
            terminal.print_json({"name": name, "criteria": [dict(row) for row in table]})
        else:
            rows = [
                [str(row["model"]), *(f"{row[c]:.1f}" for c in ("aic", "aicc", "bic"))] for row in table[:10]
            ]
            terminal.print_listing(
                Listing(name, [f"{name} (criteria, not evidences)", "AIC", "AICc", "BIC"], rows)
            )
    return status.DONE
