# shellcheck shell=sh
# Keeps a daemon down while its version changes, so that neither a package nor a reboot starts it.
# Arguments: the action, the unit, and for "convert" its log file.
#   hold     stops it, and keeps it from starting
#   release  lets it start again
#   convert  starts slurmdbd with no time limit, and waits until it answers
action=$1 unit=$2 log=${3-}
file=/etc/systemd/system/$unit.service.d/slurmforge-upgrade.conf
set -e

override() {
    mkdir -p "${file%/*}"
    printf '# Until slurmforge upgrade or slurmforge rollback has finished.\n[%s]\n%s\n' "$1" "$2" >"$file"
    systemctl daemon-reload
}

case $action in
    hold)
        override Unit "ConditionPathExists=!$file"
        systemctl stop "$unit"
        ;;
    release)
        rm -f "$file"
        systemctl daemon-reload
        ;;
    convert)
        override Service TimeoutStartSec=infinity
        systemctl reset-failed "$unit" 2>/dev/null || true
        systemctl start --no-block "$unit"
        until timeout 10 sacctmgr --noheader show cluster >/dev/null 2>&1; do
            sleep 1
            case $(systemctl is-active "$unit") in active | activating) continue ;; esac
            if systemctl list-jobs --no-legend "$unit.service" | grep -q start; then continue; fi
            echo "$unit has stopped" >&2
            { tail -n 30 -- "$log"; journalctl --quiet --output=cat --unit="$unit" -n 30; } 2>/dev/null |
                grep -E 'fatal|error' | tail -n 6 >&2
            exit 1
        done
        ;;
esac
