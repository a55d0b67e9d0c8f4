"""Exit statuses."""

from nestcep.errors import InputError, LikelihoodError, StorageError, WorkerError

DONE, FAILED, BAD_INPUT, IN_DOUBT = 0, 1, 2, 3


def exit_status(error: BaseException) -> int | None:
    """The exit status for an error whose message says all that the user needs; None for any other error."""
    if isinstance(error, InputError):
        return BAD_INPUT
    return FAILED if isinstance(error, LikelihoodError | StorageError | WorkerError) else None
