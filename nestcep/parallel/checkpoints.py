"""Finished models, kept as they end, so that running the same thing again resumes it."""

import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.model import Model, Samples
from nestcep.parallel.journal import MAX_WITNESSES, Journal, digest, set_aside
from nestcep.parallel.lock import locked
from nestcep.results.evidence import Evidence, Trail
from nestcep.results.files import remove_temporaries, write_atomically
from nestcep.results.hdf5 import decode, encode
from nestcep.results.stored import evidence_from_tree, fit_to_tree
from nestcep.version import __version__

KIND = "nestcep checkpoint"
PROBES = 4
# Other processors round differently; a change of data moves ln L by far more.
TOLERANCE = 1e-10


def probes(model: Model) -> np.ndarray:
    """A few fixed points z from the prior."""
    return np.random.default_rng(0).standard_normal((PROBES, model.ndim))


def same(first: np.ndarray, second: np.ndarray) -> bool:
    return first.shape == second.shape and np.allclose(first, second, rtol=TOLERANCE, atol=0)


def _is_unchanged(model: Model, trail: Trail) -> bool:
    """Whether ln L at the witness points is as it was. A few are tried first, so changed data cost few calls."""
    parts = slice(PROBES), slice(PROBES, None)
    return all(same(model.fingerprint(trail.witnesses[part]), trail.fingerprint[part]) for part in parts)


def _pointwise(model: Model, samples: Samples) -> np.ndarray:
    return model.pointwise(samples.columns(model.all_names)[:1]).ravel() if model.pointwise else np.empty(0)


class Checkpoints(ExitStack):
    """A folder of finished models, held by one job at a time."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.job = folder, uuid.uuid4().hex.encode()
        self.enter_context(locked(folder))
        remove_temporaries(folder)
        write_atomically(folder / "job", self.job)

    def __getstate__(self) -> dict[str, object]:
        """The lock stays with the process that took it."""
        return {"folder": self.folder, "job": self.job}

    def is_visible(self) -> bool:
        """Whether this process sees the same folder as the job that holds it, and not one of the same name."""
        return (path := self.folder / "job").exists() and path.read_bytes() == self.job

    def stem(self, model: Model, *task: object) -> Path:
        """A name that changes with the task and settings, the priors and the parameters' order."""
        starts = [np.ravel(x) for x in (model.starts, model.check_starts) if x is not None]
        values = np.concatenate([model.prior.from_normal(probes(model)).ravel(), *starts])
        numbers = " ".join(f"{x:.9g}" for x in values)
        identity = (model.name, model.labels, model.all_names, model.periodic, model.n_data, model.prior.describe())
        return self.folder / digest(repr((__version__, *identity, *task)), numbers)

    def remembered(self, stem: Path, measure: Callable[[], float]) -> float:
        """A number as it was first measured in this folder."""
        try:
            return float(stem.with_suffix(".txt").read_text())
        except (OSError, ValueError):
            write_atomically(stem.with_suffix(".txt"), repr(number := measure()).encode())
            return number

    def load(self, stem: Path, model: Model) -> Evidence | None:
        """The finished model, if its functions still give what they gave over its posterior."""
        if not (path := stem.with_suffix(".h5")).exists():
            return None
        try:
            tree = decode(KIND, path)
        except InputError as error:
            set_aside(path, error)
            return None
        if not _is_unchanged(model, trail := Trail(**tree["trail"])):
            return None
        evidence = evidence_from_tree(tree["evidence"])
        samples = Samples.of(model, tree["z"], evidence.samples.array[:, model.ndim : len(model.all_names)])
        if not same(_pointwise(model, samples), tree["pointwise"]):
            return None
        return replace(evidence, samples=samples, trail=trail)

    def keep(self, stem: Path, model: Model, evidence: Evidence) -> None:
        tree = {
            "evidence": fit_to_tree(evidence),
            "z": evidence.samples.z,
            "trail": vars(evidence.trail),
            "pointwise": _pointwise(model, evidence.samples),
        }
        write_atomically(stem.with_suffix(".h5"), encode(KIND, tree))
        for page in self.folder.glob(f"{stem.name}.*.h5"):
            page.unlink()


@contextmanager
def journalled(model: Model, stem: Path, witnesses: int = MAX_WITNESSES, *, keep: bool = False) -> Iterator[Model]:
    """The model with its likelihood values saved as they come, and answered from the record where they can be.

    Up to so many `witnesses` are called again, to see that the record still holds. Its last page is saved if the
    work is stopped, or if the record is to `keep` for later runs.
    """

    def still_holds(theta: np.ndarray, log_l: np.ndarray) -> bool:
        return same(model.log_likelihood(theta, on_wall=True), model.checked(log_l, theta, on_wall=True))

    journal = Journal(stem, model.ndim, still_holds, witnesses)
    try:
        yield model.through(partial(journal.recording, divisible=not model.vectorized))
    finally:
        if keep or isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
            journal.save()


def run_journalled(checkpoints: Checkpoints, task: Callable[[Model], Any], stem: Path, model: Model) -> Any:
    """Run a task on a `journalled` model, if this process can see the folder."""
    if not checkpoints.is_visible():
        return task(model)
    with journalled(model, stem) as recorded:
        return task(recorded)
