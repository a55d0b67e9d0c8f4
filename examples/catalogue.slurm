#!/bin/bash
# A catalogue of Cepheids over MPI. Submit it with sbatch from the folder that holds stars/.
# Shortly before its time limit the job queues itself again, and then resumes from the output folder.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append

module load openmpi   # the MPI that mpi4py is to use
trap 'scontrol requeue "$SLURM_JOB_ID"; wait' USR1

# pmix suits Open MPI, and pmi2 suits MPICH. "srun --mpi=list" shows what the cluster has.
# srun runs in the background, because the shell takes no signal while a command is in the foreground.
srun --mpi=pmix --kill-on-bad-exit nestcep cepheid stars/*/star.toml --out catalogue &
wait $!
