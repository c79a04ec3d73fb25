# shellcheck shell=sh
# systemctl.sh SCOPE VERB ARGUMENT...: when a unit does not come up, also tells what it logged.

if [ "$1" = --user ]; then export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"; fi

systemctl "$@" && exit
status=$?
case $2 in
    start | restart | reload)
        for unit; do :; done
        journalctl "$1" --quiet --output cat --lines 10 --since -5min --unit "$unit" >&2
        ;;
esac
exit "$status"
