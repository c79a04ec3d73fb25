#!/bin/sh
# Managed by slurmforge. Keeps slurmctld from starting where that would lose jobs: without its
# state, or on a configuration other than the one that the state was saved under.
state_dir=$1

# A cluster that is being taken over has a state, and no stamps yet.
if [ -e "$state_dir/clustername" ] && [ ! -e "$state_dir/slurmforge-stamp" ] && [ ! -e /etc/slurm/slurmforge-stamp ]; then
    exit 0
fi
if ! read -r saved <"$state_dir/slurmforge-stamp"; then
    echo "error: $state_dir does not hold this cluster's state. Is it mounted?" >&2
    exit 1
fi
read -r own </etc/slurm/slurmforge-stamp
if [ "$own" != "$saved" ]; then
    echo "error: this controller missed a change of the configuration. Run slurmforge apply." >&2
    exit 1
fi
