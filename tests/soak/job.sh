#!/bin/sh
# A job of the soak: job.sh LAST_CHANGE [steps]. It runs until the node's clock has passed that
# change, and writes into the node's journal what it did.
cd /var/tmp/soak || exit 1

note() {
    echo "$1 $SLURM_JOB_NAME" >>journal
}

[ "$SLURM_PROCID" != 0 ] || note start
while read -r change <clock && [ "$change" -le "$1" ]; do
    if [ "${2:-}" = steps ] && [ ! -e calm ]; then
        # Slurm may turn a step down while its controller restarts.
        if timeout -k 2 15 srun -n 1 true 2>>errors; then note step; else note failed-step; fi
    fi
    sleep 0.5
done
