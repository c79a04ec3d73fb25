# shellcheck shell=sh
# Starts the script on stdin as a unit of its own, and returns once that says that it is ready.
# Arguments: the script's, of which the first names the unit.
unit=slurmforge-key-$1 file=/var/lib/slurmforge/key-$1

[ -e /etc/munge/munge.key.next ] || exit 0
umask 077
{ echo "exec >$file.log 2>&1"; cat; } >"$file.sh.new" && mv -f "$file.sh.new" "$file.sh" || exit
# An earlier run's follower may be close to giving up. Its leader finishes by itself.
if [ "$1" = follow ]; then systemctl stop "$unit" 2>/dev/null; fi
while systemctl is-active "$unit" | grep -q '^activ'; do sleep 0.5; done
[ -e /etc/munge/munge.key.next ] || exit 0
systemd-run --quiet --collect --unit="$unit" --service-type=notify --property=NotifyAccess=all \
    --setenv=LC_ALL=C sh "$file.sh" "$@" && exit
tail -n 6 "$file.log" >&2
exit 1
