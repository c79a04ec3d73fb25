# shellcheck shell=sh
# Goes before each script that stops slurmctld.

# A standby forgets a signal that comes while it takes over, and systemd would kill it in the end.
# One that is on its way out accepts no question, so only one that has forgotten is told again.
remind_until_stopped() {
    while sleep 3 && kill -0 $$; do
        if scontrol ping 2>/dev/null | grep -q " at $(uname -n | cut -d . -f 1) is UP" &&
            [ "$(systemctl show -p ActiveState slurmctld)" = ActiveState=deactivating ]; then
            systemctl kill --kill-who=main slurmctld
        fi
    done
}

# Runs a command that stops or restarts slurmctld.
insisting() {
    (exec >/dev/null 2>&1 9>&- && remind_until_stopped) &
    reminder=$! status=0
    "$@" || status=$?
    kill "$reminder" || true
    return "$status"
}
