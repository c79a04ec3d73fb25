# shellcheck shell=sh
# Moves one host to the staged munge key.
# Arguments: the action. "lead" also gets the second after which it is too late, and "follow" the
# address and the port of the controller that leads.
#   switch  switches now, unless that is done
#   follow  switches when the controller stops after its signal. It gives up after an hour.
#   lead    gives the signal, stops slurmctld, switches, and starts it once the others have followed
#   settle  tells "follow" and "lead" that their work is done
#
# No slurmctld may run while the keys are mixed. A job that ends then tries again if nobody answers,
# but takes a rejected credential as final, and Slurm would keep it running until its time limit.
action=$1 deadline=${2-} address=${2-} port=${3-}
key=/etc/munge/munge.key next=/etc/munge/munge.key.next
work=/run/slurmforge-rotation signal=slurmforge-key-switch closed=/var/lib/slurmforge/key-closed-partitions
set -e

stop_controller() {
    if systemctl is-active --quiet slurmctld; then insisting systemctl stop slurmctld; fi
}

has_signal() {
    timeout 5 scontrol --all show partition "$signal" >/dev/null 2>&1
}

# A busy controller answers late or not at all. Only one that has stopped refuses the connection.
has_stopped() {
    # shellcheck disable=SC2016 # bash expands these
    timeout 5 bash -c ': <>"/dev/tcp/$1/$2"' bash "$address" "$port" 2>&1 | grep -q 'Connection refused'
}

# The signal lasts for as long as the partitions are closed, so that no run takes that for an admin's doing.
reopen() {
    [ -e "$closed" ] || return 0
    while read -r partition; do scontrol update PartitionName="$partition" State=UP; done <"$closed"
    if has_signal; then scontrol delete PartitionName="$signal"; fi
    rm "$closed"
}

start_controller() {
    systemctl start slurmctld
    for _ in 1 2 3 4 5 6; do
        if timeout 30 scontrol show partition >/dev/null; then reopen && return; fi
    done
    return 1
}

switch() (
    flock 9
    [ -e "$next" ] || exit 0
    stop_controller
    mv -f "$next" "$key"
    systemctl restart munge
) 9>/run/slurmforge-rotation.lock

case $action in
    switch) switch ;;
    follow)
        # A second munged holds the staged key, and a second slurm.conf points at it.
        install -d -o munge -g munge -m 755 "$work"
        { grep -vi '^ *AuthInfo *=' /etc/slurm/slurm.conf; echo "AuthInfo=socket=$work/socket"; } >"$work/slurm.conf"
        runuser -u munge -- munged --foreground --force --key-file="$next" --socket="$work/socket" \
            --pid-file="$work/pid" --seed-file="$work/seed" &
        until munge --no-input --socket="$work/socket" >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
        systemd-notify --ready
        end=$(($(date +%s) + 3600)) is_signalled=
        while [ -e "$next" ] && [ "$(date +%s)" -lt "$end" ]; do
            # After the signal, the stop must be noticed before the leader starts again.
            if [ -n "$is_signalled" ]; then pause=0.5 patience=3; else pause=2 patience=20; fi
            if has_signal; then
                is_signalled=yes
                stop_controller
            elif [ -n "$is_signalled" ] && has_stopped; then
                switch
            elif shown=$(timeout 4 scontrol --all show partition 2>/dev/null); then
                # The leader has called it off, or has not begun.
                case $shown in *"PartitionName=$signal"*) ;; *) is_signalled= ;; esac
            # For a host that missed the stop. A wrong key shows in the controller's log, so it comes last.
            elif SLURM_CONF=$work/slurm.conf timeout "$patience" scontrol ping 2>&1 | grep -q 'is UP'; then
                switch
            fi
            sleep "$pause"
        done
        ;;
    lead)
        [ -e "$next" ] || exit 0
        if [ "$(date +%s)" -gt "$deadline" ]; then
            echo "the other hosts may have stopped waiting for the switch" >&2
            exit 1
        fi
        rm -f "$work.done"
        sinfo --all --noheader --format='%R %a' | awk '$2 == "up" { print $1 }' >>"$closed"
        trap start_controller EXIT
        has_signal || scontrol create PartitionName="$signal" Hidden=YES State=INACTIVE
        while read -r partition; do scontrol update PartitionName="$partition" State=DOWN; done <"$closed"
        # For every host to see it, and for the jobs that are being launched.
        sleep 12
        switch
        systemd-notify --ready
        end=$(($(date +%s) + 20))
        until [ -e "$work.done" ] || [ "$(date +%s)" -gt "$end" ]; do sleep 0.5; done
        ;;
    settle)
        touch "$work.done"
        systemctl stop slurmforge-key-follow 2>/dev/null || true
        while systemctl is-active --quiet slurmforge-key-lead; do sleep 0.2; done
        # Only a reboot of the leader leaves this to do.
        if systemctl is-active --quiet slurmctld; then reopen; fi
        rm -rf "$work" "$work.done"
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
