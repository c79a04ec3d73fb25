# shellcheck shell=sh
# Moves one host to the staged munge key.
# Arguments: the action, and for "lead" the second after which it is too late.
#   switch  switches now, unless that is done
#   follow  switches as soon as a controller answers to the staged key. It gives up after an hour.
#   lead    switches, which is the signal for all others, and starts no job until they have followed
#   settle  tells "follow" and "lead" that their work is done
action=$1 deadline=${2-}
key=/etc/munge/munge.key next=/etc/munge/munge.key.next
work=/run/slurmforge-rotation
set -e

switch() (
    flock 9
    [ -e "$next" ] || exit 0
    # With a new date, the key shows as newer than a munged that missed its restart.
    touch "$next"
    mv -f "$next" "$key"
    systemctl restart munge
) 9>/run/slurmforge-rotation.lock

case $action in
    switch)
        switch
        # Only a kill between the two steps leaves this to do.
        if [ "$(stat -c %Y "$key")" -gt "$(date +%s -d "$(systemctl show --value -p ExecMainStartTimestamp munge)")" ]; then
            systemctl restart munge
        fi
        ;;
    follow)
        # A second munged holds the staged key, and a second slurm.conf points at it.
        install -d -o munge -g munge -m 755 "$work"
        { grep -vi '^ *AuthInfo *=' /etc/slurm/slurm.conf; echo "AuthInfo=socket=$work/socket"; } >"$work/slurm.conf"
        runuser -u munge -- munged --foreground --force --key-file="$next" --socket="$work/socket" \
            --pid-file="$work/pid" --seed-file="$work/seed" &
        until munge --no-input --socket="$work/socket" >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
        systemd-notify --ready
        end=$(($(date +%s) + 3600))
        while [ -e "$next" ] && [ "$(date +%s)" -lt "$end" ]; do
            # A message with the wrong key costs the controller a line in its log, so the usual one goes first.
            if timeout 20 scontrol ping 2>&1 | grep -q DOWN &&
                SLURM_CONF=$work/slurm.conf timeout 20 scontrol ping 2>&1 | grep -q 'is UP'; then
                switch
            fi
            sleep 2
        done
        ;;
    lead)
        [ -e "$next" ] || exit 0
        if [ "$(date +%s)" -gt "$deadline" ]; then
            echo "the other hosts may have stopped waiting for the switch" >&2
            exit 1
        fi
        rm -f "$work.done"
        open=$(sinfo --all --noheader --format='%R %a' | awk '$2 == "up" { print $1 }')
        trap 'for partition in $open; do scontrol update PartitionName="$partition" State=UP; done' EXIT
        for partition in $open; do scontrol update PartitionName="$partition" State=DOWN; done
        # For the jobs that are being launched.
        sleep 3
        switch
        systemd-notify --ready
        end=$(($(date +%s) + 120))
        until [ -e "$work.done" ] || [ "$(date +%s)" -gt "$end" ]; do sleep 0.5; done
        ;;
    settle)
        touch "$work.done"
        systemctl stop slurmforge-key-follow 2>/dev/null || true
        while systemctl is-active --quiet slurmforge-key-lead; do sleep 0.2; done
        rm -rf "$work" "$work.done"
        ;;
esac
