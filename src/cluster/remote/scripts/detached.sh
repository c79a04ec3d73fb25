# shellcheck shell=sh
# Runs the script on stdin as a unit of its own, which a lost connection does not end. If an earlier
# run's is still at work, it waits for that first.
# Arguments: a name, then the script's.
unit=slurmforge-$1 file=/var/lib/slurmforge/$1
shift
script=$(cat)

while systemctl is-active --quiet "$unit"; do sleep 1; done
umask 077
printf 'exec >%s.log 2>&1\n%s\n' "$file" "$script" >"$file.sh" || exit
systemd-run --quiet --wait --collect --unit="$unit" --setenv=LC_ALL=C sh "$file.sh" "$@" && exit
tail -n 12 "$file.log" >&2
exit 1
