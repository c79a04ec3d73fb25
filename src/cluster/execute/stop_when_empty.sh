# shellcheck shell=sh
# Stops the active controller, unless it has a job. Closing the partitions first keeps one from
# slipping in; a reconfigure or a start opens them again.
# Arguments: the command that lists every job.
set -e
for partition in $(sinfo --all --noheader --format=%R); do
    scontrol update PartitionName="$partition" State=INACTIVE
done
if jobs=$("$@" --states=PENDING,RUNNING,SUSPENDED,COMPLETING,CONFIGURING,STOPPED,REQUEUED,REQUEUE_HOLD,SPECIAL_EXIT) && [ -z "$jobs" ]; then
    systemctl stop slurmctld
else
    scontrol reconfigure
    echo "a job was submitted meanwhile, so the change is not made" >&2
    exit 1
fi
