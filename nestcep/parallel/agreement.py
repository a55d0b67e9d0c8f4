"""Checking that every rank asked for the same analysis. Only rank 0's is run, so any other would be lost."""

import inspect
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from numbers import Number
from types import ModuleType
from typing import Any

import numpy as np

from nestcep.errors import InputError
from nestcep.model import Model
from nestcep.parallel.checkpoints import TOLERANCE, probes

FOR_A_COMMAND = (
    "Give every rank the same command with all the stars, which are then shared out. For a different command on each "
    "core, start each as a job of its own, as with a job array or srun -n 1."
)
FOR_A_SCRIPT = (
    "Give every rank the same (seed any simulated data), or pass comm=MPI.COMM_SELF to keep each rank's call to itself."
)
# A message quotes the two values that differ, if they take no more characters than this.
LONGEST_QUOTE = 300
# What is compared: floats, which may be rounded differently, and all else as text.
Fact = np.ndarray | str
# By its id, each object that has been described, and where. Holding the object keeps its id from being used again.
Seen = dict[int, tuple[str, object]]


def require_same_command(comm: Any, arguments: Sequence[str]) -> None:
    """Raise `InputError` on every rank unless all were given the same arguments, which lead to the same files."""
    numbered = [(f"argument {number}", argument) for number, argument in enumerate(arguments, 1)]
    if difference := _difference(comm, [*numbered, ("the number of arguments", len(arguments))]):
        raise InputError(f"the ranks were given different commands: {difference}. {FOR_A_COMMAND}")


def require_same_inputs(comm: Any, inputs: Iterable[tuple[str, object]]) -> None:
    """Raise `InputError` on every rank unless all hold the same `inputs`, each of which has a name for the message."""
    if difference := _difference(comm, inputs):
        raise InputError(f"the ranks were given different models, data or options: {difference}. {FOR_A_SCRIPT}")


def _difference(comm: Any, inputs: Iterable[tuple[str, object]]) -> str:
    """In words, where the lowest rank that differs from rank 0 does so; or nothing. Every rank gets the same answer."""
    seen: Seen = {}
    own, failure, rank = {}, None, comm.Get_rank()
    try:
        own = dict(fact for name, value in inputs for fact in _facts(name, value, seen))
    except Exception as error:  # a likelihood raised, and the other ranks must not be left waiting
        failure = error
    first = comm.bcast(own if rank == 0 else None)
    differences = comm.allgather(f"rank {rank} failed with {failure!r}" if failure else _compare(first, own, rank))
    if failure:
        raise failure
    return next(filter(None, differences), "")


def _compare(first: Mapping[str, Fact], own: Mapping[str, Fact], rank: int) -> str:
    """A fact that one side lacks is passed over: it is a file that a rank cannot see, or a value not yet cached."""
    for place in first:
        if place in own and not _equal(first[place], own[place]):
            values = f" ({first[place]} and {own[place]})"
            is_short = np.ndim(own[place]) == 0 and len(values) <= LONGEST_QUOTE
            return f"{place} differs between ranks 0 and {rank}{values if is_short else ''}"
    return ""


def _equal(first: Fact, second: Fact) -> bool:
    """Equal, but for the rounding of another processor."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return first.shape == second.shape and np.allclose(first, second, rtol=TOLERANCE, atol=0, equal_nan=True)
    return str(first) == str(second)


def _facts(place: str, value: Any, seen: Seen) -> Iterator[tuple[str, Fact]]:
    """The text and numbers that a value holds, each with the name of its place.

    Pickles would not do, since those of equal objects differ from one process to another.
    """
    if isinstance(value, str | os.PathLike):
        yield place, repr(os.fspath(value))
        if os.path.exists(value):  # one name can lead to two files, if the ranks work in different folders
            yield f"the file named in {place}", os.path.realpath(value)
    elif value is None or isinstance(value, Number | bytes | range) or _is_array(value):
        array = np.asarray(value)
        yield place, array if array.dtype.kind == "f" else repr(array.tolist())
    elif id(value) in seen:
        yield place, seen[id(value)][0]
    else:
        seen[id(value)] = place, value
        outline, parts = _parts(place, value)
        yield place, outline
        for name, part in parts.items():
            yield from _facts(name, part, seen)


def _is_array(value: Any) -> bool:
    return hasattr(type(value), "__array__") and not isinstance(value, Mapping)


def _parts(place: str, value: Any) -> tuple[str, Mapping[str, Any]]:
    """A few words on what a value is, and what it holds by the names of their places."""
    if isinstance(value, Model):
        outline = f"{value.name!r} of {', '.join(value.all_names)}"
        values = value.fingerprint(probes(value))
        return outline, {f"{place}.labels": value.labels, f"the prior or likelihood of {place}": values}
    if isinstance(value, list | tuple) and value and all(isinstance(item, Model) for item in value):
        value = {model.name: model for model in value}  # their order has no effect on the result
    if isinstance(value, Mapping):
        return str(sorted(map(str, value))), {f"{place}[{key!r}]": part for key, part in value.items()}
    if isinstance(value, list | tuple | Set):
        items = sorted(value, key=str) if isinstance(value, Set) else value
        return f"{len(items)} item(s)", {f"{place}[{index}]": part for index, part in enumerate(items)}
    if isinstance(value, partial):
        return "partial", {f"{place}.{name}": getattr(value, name) for name in ("func", "args", "keywords")}
    if inspect.ismethod(value):
        return value.__qualname__, {f"{place}.__self__": value.__self__}
    if inspect.isfunction(value) and ("<" in value.__qualname__ or value.__module__ == "__main__"):
        # A lambda, an inner function or one in the user's script carries data in the variables that it uses.
        used = inspect.getclosurevars(value)
        variables = {**used.globals, **used.nonlocals, "defaults": value.__defaults__}
        return value.__qualname__, {f"{place}'s {name}": part for name, part in variables.items()}
    if isinstance(value, type | ModuleType) or inspect.isroutine(value):
        return value.__name__, {}
    attributes = getattr(value, "__dict__", {})
    return type(value).__name__, {f"{place}.{name}": part for name, part in attributes.items()}
