#!/bin/bash
# Open MPI over two hosts. Run "hepor submit pi.sh" in a folder that the hosts share; the answer is in pi-ID.out.
#SBATCH --job-name=pi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=5
#SBATCH --output=%x-%j.out
set -e
mpicc -O2 -o pi pi.c

# mpirun reads the job's hosts from the SLURM_ variables, and reaches them with srun: it needs no host file and no ssh.
# Hepor limits a job's share of a host's cores but does not pin it to any, so ranks must not pin themselves.
mpirun --bind-to none ./pi
