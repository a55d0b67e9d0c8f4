#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=16
#SBATCH --time=01:00:00
# Submit it again after a time limit: finished models are kept in the output folder.

module load openmpi   # the MPI that mpi4py is to use
srun nestcep cepheid stars/*/star.toml --out catalogue
