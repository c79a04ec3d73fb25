# shellcheck shell=sh
# Arguments: a verb of systemctl, the unit, the path of its stamp, and the stamp.
verb=$1 unit=$2 stamp=$3

# A unit that keeps failing counts as starting, and must still get its new files.
if [ "$verb" = start ]; then verb=restart; fi
systemctl daemon-reload && systemctl --quiet enable -- "$unit" || exit
systemctl reset-failed -- "$unit" 2>/dev/null
# systemd counts most daemons as started before they have read their files.
if ! { systemctl "$verb" -- "$unit" && sleep 1 && systemctl --quiet is-active -- "$unit"; }; then
    journalctl --quiet --no-pager --output=cat --lines=10 --unit="$unit" >&2
    echo "$unit does not run" >&2
    exit 1
fi
mkdir -p "${stamp%/*}" && echo "$4" >"$stamp"
