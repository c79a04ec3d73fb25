#!/bin/sh
# Managed by slurmforge. Keeps slurmctld from starting where that would lose jobs: without its
# state, or on a configuration older than the one that the state was saved under.
#
# Both files hold a format version, then the number of a configuration.
state_dir=$1

if ! read -r _ saved <"$state_dir/slurmforge-generation"; then
    echo "$state_dir does not hold this cluster's state. Is it mounted?" >&2
    exit 1
fi
read -r _ own </etc/slurm/slurmforge-generation || own=0
if [ "$own" -lt "$saved" ]; then
    echo "This controller missed a change of the configuration. Run slurmforge apply." >&2
    exit 1
fi
