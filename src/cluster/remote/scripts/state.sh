# shellcheck shell=sh
# A controller's queue and state, against the backup that switch.sh has made of them.
# Arguments: the action, the state folder, the backups' folder, and Slurm's user.
#   room               fails unless there is space for a copy
#   check              fails if the copy is missing or cut short
#   compare            fails unless the queue is still that of the copy
#   stop-if-unchanged  stops slurmctld if it is
#   stop-if-empty      stops slurmctld if it has no job
#   restore            replaces the state with the copy
# shellcheck disable=SC2034 # as_slurm reads the last
action=$1 state=$2 folder=$3 slurm_user=$4
set -e
umask 077
cd /

compare() {
    # A controller that never got as far as saving has taken no job.
    if ! now=$(queue 2>/dev/null); then
        saved=$(tar -xOf "$folder/state.tar" ./job_state | cksum)
        if ! systemctl is-active --quiet slurmctld && [ "$saved" = "$(as_slurm cat "$state/job_state" | cksum)" ]; then return; fi
        echo "the new controller has run, and does not answer to show which jobs it has" >&2
        return 1
    fi
    if [ "$now" != "$(cat "$folder/queue")" ]; then
        echo "jobs have been submitted, started or ended since the backup" >&2
        return 1
    fi
}

is_empty() {
    states=PENDING,RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,REQUEUED,REQUEUE_HOLD,SPECIAL_EXIT
    jobs=$(timeout 60 squeue --all --noheader --format=%i --states=$states) || return
    [ -z "$jobs" ] || { echo "a job was submitted meanwhile, so the change is not made" >&2 && return 1; }
}

# Stops slurmctld if the command succeeds. Closing the partitions first keeps a job from slipping in.
stop_if() {
    open=$(timeout 60 sinfo --all --noheader --format='%R %a' 2>/dev/null | awk '$2 == "up" || $2 == "down" { print $1 "=" $2 }')
    for partition in $open; do scontrol update PartitionName="${partition%=*}" State=INACTIVE; done
    if ! "$1"; then
        for partition in $open; do scontrol update PartitionName="${partition%=*}" State="${partition##*=}"; done
        exit 1
    fi
    insisting systemctl stop slurmctld
}

check() {
    tar -tf "$folder/state.tar" ./job_state >/dev/null 2>&1 && return
    echo "$folder/state.tar is missing or cut short" >&2
    exit 1
}

case $action in
    room)
        kib=$(as_slurm du -sk -- "$state" 2>/dev/null | cut -f 1)
        free=$(df -Pk /var/lib/slurmforge | awk 'NR == 2 { print $4 }')
        if [ "$free" -lt $((2 * ${kib:-0})) ]; then
            echo "/var/lib/slurmforge has $((free / 1024)) MiB free, and the state's backup needs $((kib / 512))" >&2
            exit 1
        fi
        ;;
    compare) compare ;;
    check) check ;;
    stop-if-unchanged) stop_if compare ;;
    stop-if-empty) stop_if is_empty ;;
    restore)
        check
        as_slurm find "$state" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf {} +
        as_slurm tar -C "$state" -xpf - <"$folder/state.tar"
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
