"""Running a command's analyses, and writing and printing their results."""

import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import click
from loky import cpu_count
from rich.console import Console
from rich.progress import Progress

from nestcep.cli import status, terminal
from nestcep.cli.folders import claim_folder
from nestcep.comparison.api import rank
from nestcep.comparison.result import Comparison
from nestcep.comparison.session import Session, run_session
from nestcep.model.family import Family
from nestcep.parallel.checkpoints import Checkpoints
from nestcep.parallel.executors import SerialExecutor
from nestcep.parallel.runner import Runner
from nestcep.results.catalogue import FAILED, Catalogue, Entry
from nestcep.results.evidence import IN_DOUBT
from nestcep.results.files import write_files
from nestcep.results.presentation import Listing
from nestcep.verification.settings import Settings

DEFAULT_OUT = Path("nestcep-out")
# From this many subjects, or as many as there are workers, each goes whole to one worker. One process can hand out
# single models only fast enough to feed a few workers.
MANY_SUBJECTS = 8
_DRAWING = Lock()  # matplotlib's settings are global
Subjects = Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Command:
    """`subjects` reads each thing to analyse, by the name of its input; a subject has a `name` and `records`. Where
    only the files can say what subjects there are, it is a function that returns that mapping.

    `family` gives a subject's models, for --quick. `details` and `catalogue` serve a command that takes many.
    `whole` says that a subject gains little from more workers than one.
    """

    subjects: Subjects | Callable[[], Subjects]
    analyse: Callable[[Session, Any], Comparison]
    family: Callable[[Any], Family]
    details: Callable[[Comparison], dict[str, Any]] | None = None
    catalogue: Callable[[list[Entry]], Catalogue] | None = None
    whole: bool = False


@dataclass(frozen=True)
class _Done:
    """The parts of a result that are printed or catalogued, which are far smaller to keep or send than the whole."""

    document: dict[str, Any]
    summary: terminal.Printout
    details: dict[str, Any]


def run(command: Command, *, out: Path | None, as_json: bool, quick: bool, jobs: int | None, **options: Any) -> int:
    """Returns the exit status. Under MPI, only rank 0 reads and prints."""

    def work(session: Session) -> int:
        try:
            subjects = command.subjects() if callable(command.subjects) else command.subjects
            if quick:
                return _quick(command, subjects, session, as_json)
            return _Run(command, subjects, session, out, as_json).all()
        except Exception as error:
            return report_error(error)

    jobs = 1 if quick else jobs or cpu_count()
    return run_session(work, jobs=jobs, progress=True, command_line=sys.argv[1:], **options)


def report_error(error: BaseException, prefix: str = "") -> int:
    """Print an error, with a traceback only if it is not the user's to mend. Returns its exit status."""
    if (code := status.exit_status(error)) is None:
        click.echo(f"Error: {prefix}" + "".join(traceback.format_exception(error)), err=True)
        return status.FAILED
    click.echo(" ".join([f"Error: {prefix}{error}", *getattr(error, "__notes__", [])[:1]]), err=True)
    return code


def _complete(command: Command, session: Session, subject: Any, folder: Path) -> _Done:
    """Analyse a subject, and write its result and report."""
    result = command.analyse(session, subject)
    result.save(folder)
    with _DRAWING:
        result.report(folder)
    return _Done(result.as_dict(), terminal.summarise(result), command.details(result) if command.details else {})


def _complete_alone(
    command: Command, settings: Settings, precise: bool, checkpoints: Checkpoints, subject: Any, folder: Path
) -> _Done | None:
    """Run `_complete` serially on one worker. Returns None if that worker cannot see the folder."""
    if not checkpoints.is_visible():
        return None
    runner = Runner(SerialExecutor(), 1, Progress(console=Console(quiet=True), disable=True))
    return _complete(command, Session(settings, runner, checkpoints, precise), subject, folder)


class _Run:
    def __init__(self, command: Command, subjects: Subjects, session: Session, out: Path | None, as_json: bool) -> None:
        self.command, self.session, self.out, self.as_json = command, session, out, as_json
        self.subjects, self.many = subjects, len(subjects) > 1
        workers, origins = session.runner.workers, list(subjects)
        # The last is always shared out by model, which keeps the workers busy to the end.
        self.whole = origins[:-1] if workers > 1 and len(origins) >= min(workers, MANY_SUBJECTS) else []
        if command.whole and self.many and workers > 1:
            self.whole = origins
        self.folders: dict[str, Path] = {}
        self.names: dict[str, str] = {}

    def all(self) -> int:
        jobs = {origin: self._plan(origin, read) for origin, read in self.subjects.items()}
        entries, codes = [], set()
        for origin, outcome in self.session.runner.together(jobs):
            name = self.names.get(origin, origin)
            if isinstance(outcome, BaseException):
                codes.add(report_error(outcome, f"{name}: " if self.many else ""))
                entries.append(Entry(name, FAILED, message=str(outcome)))
                if self.as_json and self.many:
                    failure = {"name": name, "verdict": FAILED, "error": str(outcome), "models": [], "averaged": {}}
                    terminal.print_json(failure)
                continue
            verdict, folder = outcome.document["verdict"], self.folders[origin]
            codes.add(status.IN_DOUBT if verdict in IN_DOUBT else status.DONE)
            summary, averaged = outcome.summary, outcome.document["averaged"]
            problem = summary.problems[0] if summary.problems else ""
            entries.append(Entry(name, verdict, folder.name, problem, averaged, outcome.details, summary.notes))
            if self.as_json:
                terminal.print_json(outcome.document)
            else:
                terminal.print_summary(summary, folder / "report.html", brief=self.many)
        if self.many and self.command.catalogue:
            self._write_catalogue(self.command.catalogue(entries))
        return next(code for code in (status.FAILED, status.BAD_INPUT, status.IN_DOUBT, status.DONE) if code in codes)

    def _plan(self, origin: str, read: Callable[[], Any]) -> Callable[[], _Done]:
        """Read a subject, give it its own folder and return its job. The job raises any error from reading."""
        try:
            subject = read()
        except Exception as error:
            return partial(_raise, error)
        if not self.as_json:
            terminal.print_records(subject.records)
        if self.out and not self.many:
            folder = self.out
        else:
            folder = claim_folder(self.out or DEFAULT_OUT, subject.name, origin, subject.records, self.folders.values())
        self.folders[origin], self.names[origin] = folder, subject.name
        return partial(self._analyse, subject, folder, origin in self.whole)

    def _analyse(self, subject: Any, folder: Path, whole: bool) -> _Done:
        command, session = replace(self.command, subjects={}), self.session
        with Checkpoints(folder / "checkpoints") as checkpoints:
            if whole:
                session.runner.announce(subject.name, "analysing on one worker")
                given = command, session.settings, session.precise, checkpoints, subject, folder
                if done := session.runner.call(_complete_alone, *given):
                    return done
            return _complete(command, replace(session, checkpoints=checkpoints), subject, folder)

    def _write_catalogue(self, catalogue: Catalogue) -> None:
        from nestcep.report.index import as_listing, render_index

        folder = self.out or DEFAULT_OUT
        write_files(render_index(catalogue), folder)
        if not self.as_json:
            for listing in catalogue.listings:
                terminal.print_listing(listing)
            if not catalogue.listings:
                terminal.print_listing(as_listing(catalogue), whole=True)
            click.echo(f"\nIndex: {folder / 'index.html'}")


def _raise(error: Exception) -> _Done:
    raise error


def _quick(command: Command, subjects: Subjects, session: Session, as_json: bool) -> int:
    for read in subjects.values():
        subject = read()
        if not as_json:
            terminal.print_records(subject.records)
        family = command.family(subject)
        table = rank(family.models(family.first), seed=session.settings.seed)
        if as_json:
            terminal.print_json({"name": subject.name, "criteria": [*map(dict, table)], "read": subject.records})
        else:
            rows = [[str(row["model"]), *(f"{row[c]:.1f}" for c in ("aic", "aicc", "bic"))] for row in table[:10]]
            header = [f"{subject.name} (criteria, not evidences)", "AIC", "AICc", "BIC"]
            terminal.print_listing(Listing("", header, rows))
    return status.DONE
