"""Where tasks run. Each executor is a `concurrent.futures.Executor` that takes lambdas and closures."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from nestcep.errors import WorkerError
from nestcep.parallel import ONE_THREAD

# The pool holds so many tasks for each process: the one that it runs, and the next, ready to start.
TASKS_PER_PROCESS = 2
# The most tasks that are run again at once. Each needs some ten open files, of the 1024 that a user often may have.
MAX_RERUNS = 32


class SerialExecutor(Executor):
    """Runs each task at once, in the caller's thread."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(function(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


class LocalProcesses(Executor):
    """Runs tasks in `count` processes. If one dies, only the task that killed it fails.

    A dead process breaks its whole pool, which cannot say whose task it had. So the pool is replaced, and each task
    that it held is run again in a process of its own. loky's processes need no main guard in the user's script.
    """

    def __init__(self, count: int) -> None:
        self.count, self.lock, self.closed = count, threading.Lock(), False
        self.pools: set[Any] = set()
        self.shared = self._open_pool(count)
        self.threads = ThreadPoolExecutor(TASKS_PER_PROCESS * count)
        self.reruns = threading.Semaphore(min(count, MAX_RERUNS))

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future:
        return self.threads.submit(self._run, partial(function, *arguments, **keywords))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the processes at once, with any tasks that they are running."""
        self.threads.shutdown(wait=False, cancel_futures=True)
        with self.lock:
            self.closed, pools, self.pools = True, self.pools, set()
        for pool in pools:
            pool.shutdown(kill_workers=True)

    def _run(self, task: Callable[[], Any]) -> Any:
        pool = self.shared
        try:
            return pool.submit(task).result()
        except BrokenProcessPool:
            with self.lock:
                if self.shared is pool:
                    self.shared = self._open_pool(self.count)
                    self.pools.discard(pool)
                    pool.shutdown(wait=False)
                    print("A worker process failed. The tasks that were under way are run again.", file=sys.stderr)
        with self.reruns:
            return self._run_alone(task)

    def _run_alone(self, task: Callable[[], Any]) -> Any:
        with self.lock:
            pool = self._open_pool(1)
        try:
            return pool.submit(task).result()
        except TerminatedWorkerError as error:
            signals = "".join(f" of {name}" for name in re.findall(r"SIG[A-Z]+", str(error)))
            raise WorkerError(
                f"a worker process died{signals}, and so it did when its task was run again alone. Compiled code in "
                "the likelihood may have crashed. If memory ran out, use fewer processes (--jobs) or ask for more."
            ) from None
        finally:
            with self.lock:
                self.pools.discard(pool)
            pool.shutdown(kill_workers=True)

    def _open_pool(self, count: int) -> Any:
        if self.closed:
            raise CancelledError
        self.pools.add(pool := ProcessPoolExecutor(count, env=ONE_THREAD, initializer=_follow_the_parent))
        return pool


def _follow_the_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive a parent that was killed."""

    def exit_with_parent(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, args=(os.getppid(),), daemon=True).start()
