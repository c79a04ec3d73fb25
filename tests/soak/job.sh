#!/bin/sh
# A job of the soak: job.sh LAST_CHANGE [steps]. It runs until the node's clock has passed that
# change, and writes into the node's journal what it did.
cd /var/tmp/soak || exit 1

[ "$SLURM_PROCID" != 0 ] || echo "start $SLURM_JOB_NAME" >>journal
while read -r change <clock && [ "$change" -le "$1" ]; do
    if [ "${2:-}" = steps ] && [ ! -e calm ]; then
        # Slurm may stall a step, or turn it down, while its controller restarts.
        if step=$(timeout -k 2 5 srun -n 1 printenv SLURM_STEP_ID); then
            echo "step $SLURM_JOB_ID.$step"
        else
            echo "failed-step $SLURM_JOB_ID"
        fi >>journal
    fi
    sleep 0.5
done
