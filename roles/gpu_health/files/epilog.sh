#!/bin/sh
# Managed by slurmforge. Checks the GPUs after a job that had any, before the next job gets them.
# It never fails: Slurm would drain the node without saying why.
if [ -n "${SLURM_JOB_GPUS-}${CUDA_VISIBLE_DEVICES-}" ]; then
    /usr/local/sbin/slurmforge-gpu-check --drain >/dev/null 2>&1
fi
exit 0
