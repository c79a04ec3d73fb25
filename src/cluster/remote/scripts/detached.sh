# shellcheck shell=sh
# Runs the script on stdin as a unit of its own, which a lost connection does not end. If an earlier
# run's is still at work, it waits for that first.
# Arguments: a name, then the script's.
unit=slurmforge-$1 file=/var/lib/slurmforge/$1
shift
script=$(cat)

while systemctl is-active --quiet "$unit"; do sleep 1; done
umask 077
# The arguments go into the file, since systemd would expand a dollar sign in them.
words=$(for word; do printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done)
printf 'exec >%s.log 2>&1\nset -- %s\n%s\n' "$file" "$words" "$script" >"$file.sh" || exit
systemd-run --quiet --wait --collect --unit="$unit" --setenv=LC_ALL=C sh "$file.sh" && exit
tail -n 12 "$file.log" >&2
exit 1
