"""Telling from the environment whether this process is one of several ranks, without starting MPI."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# The variables in which Open MPI, MPICH, MVAPICH and Slurm give the number of ranks. Slurm's comes last, because an
# mpiexec may use srun to start one helper on each node.
SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_ranks() -> int:
    """The number of ranks that a launcher started along with this process; 1 if there was no launcher."""
    sizes = {name: os.environ[name] for name in SIZES if name in os.environ}
    if _is_from_interactive_shell():
        sizes.pop("SLURM_STEP_NUM_TASKS", None)
        if "MPI_LOCALNRANKS" not in os.environ:  # MPICH's mpiexec sets this, and srun --mpi=pmi2 does not
            sizes.pop("PMI_SIZE", None)
    return int(next(iter(sizes.values()), 1))


def _is_from_interactive_shell() -> bool:
    """Whether Slurm's variables describe a prompt, as that of `srun -n 4 --pty bash`, and not ranks.

    Only task 0 gets the terminal. The other tasks' shells find no input and end, so what is typed runs only once.
    """
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    task = os.environ.get("SLURM_TASK_PID")
    if Path(f"/proc/{task}/fd/0").is_fifo():
        return False  # an srun that is typed at the prompt passes SLURM_PTY_PORT on, but its tasks read from pipes
    if task == str(os.getpid()) and os.isatty(0) and not hasattr(sys, "ps1"):
        return False  # srun --pty started this very program, and it is not Python's prompt
    return not _another_task_runs()


def _another_task_runs() -> bool:
    """Whether a task other than 0 of this Slurm step is running on this node, as it is if --pty was given a script."""
    step = {f"{name}={os.environ.get(name)}" for name in ("SLURM_JOB_ID", "SLURM_STEP_ID")}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # the process has ended, or is another user's
            variables = set(os.fsdecode((process / "environ").read_bytes()).split("\0"))
            if variables >= {*step, f"SLURM_TASK_PID={process.name}"} and "SLURM_PROCID=0" not in variables:
                return True
    return False
