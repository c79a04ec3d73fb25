# shellcheck shell=sh disable=SC2154
# Follows daemon_log.sh. Acts on one of the cluster's daemons, and returns once it really answers.
# On failure, prints what the daemon itself has said since.
# Arguments: the action, how many seconds to wait or "none", Slurm's user, and the file of the records
# that slurmctld has kept for slurmdbd or "". With a fifth, a reload is noted, for daemons that reread
# their files in the same process.
action=$1 patience=$2 slurm_user=$3 backlog=$4 rereads_in_place=${5-}
override=/etc/systemd/system/$unit.service.d/slurmforge-upgrade.conf

fail() {
    said >&2
    exit 1
}

is_late() {
    [ "$patience" != none ] && [ $(($(date +%s) - since)) -ge "$patience" ]
}

answers() {
    case $unit in
        munge) munge --no-input | unmunge ;;
        slurmdbd) timeout 10 sacctmgr --noheader show cluster ;;
        slurmctld) timeout 30 scontrol show partition ;;
    esac >/dev/null 2>&1
}

await() {
    until answers; do
        if ! systemctl is-active --quiet "$unit"; then
            echo "$unit has stopped" >&2
            fail
        elif is_late; then
            echo "$unit runs, but has not answered for $patience seconds" >&2
            fail
        fi
        if [ "$patience" = none ]; then sleep 1; else sleep 0.1; fi
    done
}

control() {
    if [ "$unit" = slurmctld ]; then insisting systemctl "$@" "$unit"; else systemctl "$@" "$unit"; fi
}

launch() {
    systemctl reset-failed "$unit" 2>/dev/null
    control "$1" 2>/dev/null && return
    echo "$unit did not start" >&2
    fail
}

# The controller's successor may take longer to start than scontrol waits, as when slurmdbd is down.
reconfigure() {
    before=$(systemctl show -p MainPID "$unit")
    complaint=$(scontrol reconfigure 2>&1) && return
    while [ "$(systemctl show -p MainPID "$unit")" = "$before" ]; do
        if [ "${complaint#*timed out}" = "$complaint" ] || is_late || said | grep -q ^fatal; then
            echo "$complaint" >&2
            fail
        fi
        sleep 1
    done
}

# A backup that takes over reads the partitions from the state, where a change of slurm.conf arrives
# only minutes later: it would bring back old limits, or die of a node that is gone. An update that
# changes nothing has them saved now.
save_partitions() {
    [ "$unit" = slurmctld ] || return 0
    update=$(scontrol --all --oneliner show partition |
        sed -n '1s/^\(PartitionName=[^ ]*\) .* \(Hidden=[A-Z]*\) .*/\1 \2/p')
    # shellcheck disable=SC2086 # two words
    [ -z "$update" ] || scontrol update $update
}

# The controller runs, so a failure here is no reason to go back. The next start tries again.
arm_takeover() {
    [ "$unit" != slurmctld ] || /usr/local/libexec/slurmforge-takeover arm || true
}

# slurmctld loads the backlog that it saved when it stopped, and leaves the file. After a crash it would
# send those records again, over newer ones. So the file is emptied once they are sent, which may be
# long after this run. The descriptor keeps that from reaching a newer file.
forget_backlog_when_sent() {
    [ -n "$backlog" ] || return 0
    # shellcheck disable=SC2016
    watch='[ -s "$BACKLOG" ] || exit 0; exec 3<"$BACKLOG"; while [ "$BACKLOG" -ef /proc/self/fd/3 ]; do'
    watch="$watch if sdiag | grep -qx 'DBD Agent queue size: 0'; then : >/proc/self/fd/3; exit; fi; sleep 1; done"
    # shellcheck disable=SC2016 # systemd makes one dollar sign of two
    systemd-run --quiet --collect --uid="$slurm_user" --description='Empty dbd.messages once it is sent' \
        --setenv=PATH="$PATH" --setenv=BACKLOG="$backlog" --setenv=WATCH="$watch" sh -c 'eval "$$WATCH"' || true
}

note_reload() {
    mkdir -p /run/slurmforge && touch "/run/slurmforge/loaded-$unit"
}

# Arguments: a section of the unit, and a line for it.
override() {
    mkdir -p "${override%/*}" &&
        printf '# Until slurmforge upgrade or slurmforge rollback has finished.\n[%s]\n%s\n' "$1" "$2" >"$override" &&
        systemctl daemon-reload
}

release() {
    rm -f "$override" && systemctl daemon-reload
}

# slurmdbd ignores a commit that fails, so a record that it has acknowledged would be lost.
restart_database() {
    systemctl is-active --quiet slurmdbd || { launch restart; return; }
    # A frozen database would keep slurmdbd from stopping.
    { systemctl thaw "$unit"; systemctl kill --signal=CONT "$unit"; } 2>/dev/null
    systemctl stop slurmdbd
    launch restart
    # Its files may be new. A later step judges those.
    unit=slurmdbd
    (launch start && await) 2>/dev/null || true
}

# Until it fits the smallest limit ten times. Fails once it has not shrunk for a while.
await_backlog() {
    least=
    while waiting=$(sdiag 2>/dev/null | sed -n 's/^DBD Agent queue size: //p') && [ "${waiting:-0}" -gt 1000 ]; do
        if [ "$waiting" -lt "${least:-$((waiting + 1))}" ]; then least=$waiting since=$(date +%s); fi
        if is_late; then
            echo "slurmctld has $waiting records that it does not send to slurmdbd" >&2
            fail
        fi
        sleep 0.5
    done
}

# It stays down through a reboot, since it must not start beside the backup that is in control.
hand_over() {
    systemctl disable --quiet "$unit" && scontrol takeover && control stop || return
    # A command that comes too early sleeps for half of SlurmctldTimeout.
    until timeout 2 scontrol show partition >/dev/null 2>&1; do
        ! is_late || { echo "no backup has taken over" >&2 && exit 1; }
        sleep 0.2
    done
}

step_aside() {
    systemctl stop slurmforge-resume.service 2>/dev/null
    systemd-run --quiet --collect --unit=slurmforge-resume --on-active="$patience" \
        systemctl start "$unit" && control stop
}

if [ "$unit" = slurmctld ]; then systemctl stop slurmforge-resume.timer 2>/dev/null; fi
if [ "$action $unit" = "restart mariadb" ]; then restart_database; exit; fi
case $action in
    step-aside) step_aside ;;
    hand-over) hand_over ;;
    await-backlog) await_backlog ;;
    enable) systemctl enable --quiet "$unit" ;;
    stop) control stop ;;
    retire) control disable --quiet --now ;;
    start | restart) launch "$action" && await && forget_backlog_when_sent && save_partitions && arm_takeover ;;
    # It saves all of its state when it stops.
    start-first) launch start && await && launch restart && await && arm_takeover ;;
    start-standby | restart-standby) launch "${action%-standby}" ;;
    reconfigure)
        reconfigure && await && forget_backlog_when_sent && save_partitions && arm_takeover && note_reload
        ;;
    defer) note_reload ;;
    await) await ;;
    hold) override Unit "ConditionPathExists=!$override" && control stop ;;
    release) release ;;
    convert) override Service TimeoutStartSec=infinity && launch start && await && release ;;
    reload)
        systemctl reload "$unit" || fail
        if [ -n "$rereads_in_place" ]; then note_reload; fi
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
