#!/bin/sh
# Managed by slurmforge. Has a standby controller reconfigure itself once it has taken over.
#
# In Slurm 26.05, it otherwise sends slurmdbd no job records. They pile up in its memory, and are
# lost if the primary takes control back before they are saved. A reconfigure sets them moving.
#
# With "arm", it sets the trigger through which Slurm then runs it. Slurm keeps that in its state.
# That takes up to half a minute. So a primary that is about to start runs it with "settle" and the
# state folder, and it returns once the records have gone out.
self=/usr/local/libexec/slurmforge-takeover
set -e

if [ "$1" = arm ]; then
    systemctl is-active --quiet slurmctld || exit 0
    [ "$(grep -ci '^ *SlurmctldHost *=' /etc/slurm/slurm.conf)" -gt 1 ] || exit 0
    ! strigger --get --noheader | grep -qF "$self" || exit 0
    cd /
    exec runuser -u "$(sed -n 's/^SlurmUser=//p' /etc/slurm/slurm.conf)" -- \
        strigger --set --backup_slurmctld_assumed_control --flags=PERM --program="$self"
fi

backlog() {
    timeout 5 sdiag | sed -n 's/^DBD Agent queue size: //p'
}

if [ "$1" = settle ]; then
    # The last byte of the heartbeat is the rank of the controller that writes it.
    rank=$(od -An -j15 -N1 -tu1 -- "$2/heartbeat" 2>/dev/null) || exit 0
    [ "${rank:-0}" -gt 0 ] && timeout 10 scontrol ping | grep -q '(backup.* is UP' || exit 0
    [ "$(backlog)" -gt 0 ] 2>/dev/null || exit 0
    timeout 30 "$self"
    for _ in $(seq 60); do
        [ "$(backlog)" -gt 0 ] 2>/dev/null || break
        sleep 0.5
    done
    exit
fi

for _ in 1 2 3 4 5 6; do
    if config=$(scontrol show config); then break; fi
done
setting() {
    echo "$config" | sed -n "s/^$1 *= //p"
}
[ "$(setting AccountingStorageType)" = accounting_storage/slurmdbd ] || exit 0
# Up to 24.11, Slurm does not have the fault.
[ "$(setting SLURM_VERSION | cut -d . -f 1)" -gt 24 ] || exit 0
# Files that no controller has run yet are for the next apply to bring in.
/usr/local/libexec/slurmforge-check-state "$(setting StateSaveLocation)"
# Without ReconfigFlags, a reconfigure gives the partitions the states that the file has.
states=$(sinfo --all --noheader --format='%R %a')
scontrol reconfigure
echo "$states" | while read -r partition state; do
    scontrol update PartitionName="$partition" State="$state" || true
done
