"""Telling from the environment whether this process is one of several ranks, without starting MPI."""

import os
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
    """Whether Slurm's variables describe the shell of `srun --pty bash`, in which a command runs only once.

    A batch job that is submitted from that shell inherits them, and runs only once too.
    """
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    task = os.environ.get("SLURM_TASK_PID")
    if task == str(os.getpid()) and os.isatty(0):
        return False  # srun --pty started this program itself, as many times as it has tasks
    # An srun that is typed in the shell passes SLURM_PTY_PORT on, but its tasks read from pipes.
    return not Path(f"/proc/{task}/fd/0").is_fifo()
