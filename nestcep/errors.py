"""The errors that users can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or argument is wrong. The message says where, and what to do."""


class LikelihoodError(ValueError):
    """A likelihood returned something that is not a log probability. The message shows the point."""


class StorageError(OSError):
    """A result cannot be written. The message says where, and what to do."""


class WorkerError(RuntimeError):
    """A task killed the process that ran it. The message says how, and what to try."""


class Declined(ValueError):
    """An estimator cannot give a trustworthy answer here. The message says why."""


class OutOfCalls(Declined):
    """A batch of likelihood calls would pass the budget, so none of it was made."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that is not among the `known` ones, with the nearest as a suggestion."""
    choices = {choice.lower(): choice for choice in known}
    close = get_close_matches(str(name).lower(), choices, n=1)
    advice = f"Did you mean {choices[close[0]]!r}?" if close else f"Use one of: {', '.join(choices.values())}."
    return f"unknown {kind} {name!r}. {advice}"
