"""Tasks over MPI ranks, on mpi4py's futures. MPI is started only under a launcher, or for a given communicator."""

import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import partial
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

import cloudpickle

from nestcep.errors import InputError
from nestcep.parallel.launcher import launched_ranks
from nestcep.parallel.send_once import Pickled, call_pickled

T = TypeVar("T")
# On a larger job, rank 0 has enough to do handing out tasks.
MAX_RANKS_WITH_WORKING_ROOT = 32
ARRIVAL_SECONDS = 600
# The longest pause between polls, in seconds. Each of rank 0's interrupts the task that it runs. The other ranks pause
# less, since within a node MPICH moves a result by only 8 kB for each poll of its sender.
ROOT_PAUSE, PAUSE = 3e-3, 5e-5


def find_communicator(comm: Any = None) -> Any:
    """The communicator to spread over, or None for a single process."""
    if comm is not None:
        return comm if comm.Get_size() > 1 else None
    if (launched := launched_ranks()) == 1:
        return None
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{launched} ranks were launched, but mpi4py cannot start ({error}). Load the cluster's MPI module, and "
            'in the nestcep folder run: pip install ".[mpi]"'
        ) from None
    if MPI.COMM_WORLD.Get_size() != launched:
        raise InputError(
            f"the launcher started {launched} ranks, but MPI sees {MPI.COMM_WORLD.Get_size()}. The launcher does not "
            f"match the library that mpi4py loaded ({MPI.get_vendor()[0]}). Use that library's mpiexec, or set "
            "MPI4PY_LIBMPI to the launcher's libmpi. With srun, add --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH, "
            "or -n 1 for a run without MPI."
        )
    return MPI.COMM_WORLD


def abort(status: int) -> None:
    """End every rank, if MPI is running."""
    if (mpi := sys.modules.get("mpi4py.MPI")) and mpi.Is_initialized() and mpi.COMM_WORLD.Get_size() > 1:
        sys.stderr.flush()
        mpi.COMM_WORLD.Abort(status)


class _Elsewhere:
    """Runs tasks on other ranks, one at a time. While all ranks are busy, that is always the same one."""

    def __init__(self, others: Executor) -> None:
        self.others, self.held = others, set[bytes]()

    def __call__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        task = Pickled(partial(function, *arguments))
        while (result := self.others.submit(call_pickled, task.without(self.held)).result()) is None:
            self.held = set()
        self.held = set(task.pieces)
        return pickle.loads(result)


def _here(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return function(*arguments)


class _Ranks(Executor):
    """Hands each task to the first free rank, this one included.

    A thread waits on each other rank, and one more runs tasks here.
    """

    def __init__(self, others: Any, size: int) -> None:
        self.queue: SimpleQueue[tuple[Future, Callable[..., Any], tuple[Any, ...]] | None] = SimpleQueue()
        takers: list[Callable[..., Any]] = [_here] if size <= MAX_RANKS_WITH_WORKING_ROOT else []
        takers += [_Elsewhere(others) for _ in range(size - 1)]
        self.threads = [Thread(target=self._serve, args=(taker,), daemon=True) for taker in takers]
        for thread in self.threads:
            thread.start()

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        future: Future = Future()
        self.queue.put((future, function, arguments))
        return future

    def _serve(self, taker: Callable[..., Any]) -> None:
        while task := self.queue.get():
            future, function, arguments = task
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(taker(function, arguments))
                except BaseException as error:
                    future.set_exception(error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for _ in self.threads:
            self.queue.put(None)
        for thread in self.threads if wait else ():
            thread.join()


def _meet(comm: Any) -> None:
    """A barrier that sleeps instead of spinning, and gives up."""
    request, deadline = comm.Ibarrier(), time.monotonic() + ARRIVAL_SECONDS
    while not request.Test():
        if time.monotonic() > deadline:
            print(
                "nestcep: not every rank made this call. For a call on one rank, pass comm=MPI.COMM_SELF.",
                file=sys.stderr,
            )
            abort(1)
        time.sleep(0.002)


def run_on_ranks(comm: Any, work: Callable[[Executor, int], T], check: Callable[[], None]) -> T:
    """Rank 0 does the `work` with an executor over all ranks. Every rank gets its result, or its error.

    Every rank calls `check` first, once all have arrived.
    """
    from mpi4py.futures import MPICommExecutor

    _meet(comm)
    check()
    result: Any = None
    failure: Exception | None = None
    interval = sys.getswitchinterval()
    # Not by the executor's own option, which would be the same on every rank.
    os.environ.setdefault("MPI4PY_FUTURES_BACKOFF", str(PAUSE if comm.Get_rank() else ROOT_PAUSE))
    with MPICommExecutor(comm) as others:
        if others is not None:
            # Other ranks wait on this one's threads, which wait for the task that runs here to yield.
            sys.setswitchinterval(1e-4)
            ranks = _Ranks(others, comm.Get_size())
            try:
                result = work(ranks, comm.Get_size())
            except Exception as error:
                failure = error
            except BaseException:
                traceback.print_exc(limit=0)
                abort(1)
            ranks.shutdown()
            sys.setswitchinterval(interval)
    _meet(comm)
    if comm.Get_rank() == 0:
        kind = InputError if isinstance(failure, InputError) else RuntimeError
        comm.bcast(cloudpickle.dumps((result, failure and kind(f"on rank 0: {failure}"))))
    else:
        result, failure = pickle.loads(comm.bcast(None))
    if failure:
        raise failure
    return result
