"""Where tasks run. Each executor is a `concurrent.futures.Executor` that takes lambdas and closures."""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from typing import Any

from nestcep.parallel import ONE_THREAD


class SerialExecutor(Executor):
    """Runs each task at once, in the caller's thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


def local_processes(count: int) -> Executor:
    """loky's processes need no `if __name__ == "__main__"` in the user's script."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(count, env=ONE_THREAD, initializer=_follow_the_parent)


def _follow_the_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""

    def exit_with_parent(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, args=(os.getppid(),), daemon=True).start()
