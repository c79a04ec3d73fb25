# shellcheck shell=sh
# Lists every job, those in hidden partitions too. Arguments: more options for squeue.

# These would hide jobs, list them twice, or list another cluster's.
unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS \
    SQUEUE_PRIORITY SLURM_CLUSTERS

# A user can get any text into a job's fields, so they are kept apart by one that nobody can guess.
# It is in the environment, since a command line shows in ps.
read -r random </proc/sys/kernel/random/uuid || exit
s="|${random%%-*}"
export SQUEUE_FORMAT="%i$s%T$s%P$s%N$s%n$s%x$s%e$s%u$s%r" SLURM_TIME_FORMAT=%s
exec squeue --all --noheader --states=all "$@"
