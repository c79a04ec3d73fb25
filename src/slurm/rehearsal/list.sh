# shellcheck shell=sh
# Lists a controller's jobs, reservations and nodes, each on a line that starts with its kind.
unset SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS \
    SQUEUE_PRIORITY SQUEUE_FORMAT SQUEUE_FORMAT2 SQUEUE_ARRAY SLURM_CLUSTERS
export SLURM_TIME_FORMAT=%s

jobs=$(squeue --all --local --noheader --states=all --Format="$(
    printf '%s:0|,' JobID ArrayJobID State RestartCnt SubmitTime EndTime UserName
)JobArrayID:0") &&
    reservations=$(scontrol --oneliner show reservation) &&
    nodes=$(scontrol --all --oneliner show node) || exit

printf '%s\n' "$jobs" | sed -n 's/^[0-9]/job &/p'
# Without the database, a reservation that names one of its licenses or QOS would seem to be lost.
printf '%s\n' "$reservations" |
    sed -n -e '/ Licenses=[^ ]*@/d' -e '/ QOS=[^(]/d' -e 's/^ReservationName=\(.*\) StartTime=.* Accounts=\([^ ]*\) .*/reservation \2 \1/p'
printf '%s\n' "$nodes" |
    sed -n -e 's/^NodeName=\([^ ]*\) .* Reason=.* \[[^ ]*@\([0-9]*\)\].*/node \1 \2/p' -e t \
        -e 's/^NodeName=\([^ ]*\) .*/node \1 0/p'
