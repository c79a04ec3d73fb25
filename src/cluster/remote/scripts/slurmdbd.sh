# shellcheck shell=sh
# Goes before the scripts that run slurmdbd from a stage, or end that.
# shellcheck disable=SC2034 # they read it
dbd_on_stage=/etc/systemd/system/slurmdbd.service.d/slurmforge-staged.conf

fail() {
    echo "$1" >&2
    exit 1
}

await_slurmdbd() {
    until timeout 10 sacctmgr --noheader show cluster >/dev/null 2>&1; do
        systemctl is-active --quiet slurmdbd || fail "slurmdbd has stopped: see its log"
        sleep 0.2
    done
}
