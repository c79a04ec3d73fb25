# shellcheck shell=sh disable=SC2154 # programs.sh goes before it
# Measures the state's room, and starts sandbox.sh in namespaces of its own. Changes nothing.
# Arguments: the sandbox's script, its seconds or nothing, the date of a state that is to be replaced
# first or nothing, and then the sandbox's arguments: the state folder and Slurm's user first.
sandbox=$1 seconds=$2 outdated=$3
shift 3
state=$1 user=$2
PATH=${PATH%%/bin:*}/sbin:$PATH:/usr/local/sbin:/usr/sbin:/sbin
cd / || exit

# An NFS server may not trust root.
# shellcheck disable=SC2016
runuser -u "$user" -- sh -c 'cd "$1" || exit
    [ -w . ] || echo read-only
    stat -f -c "free %a %S %d %c" .
    stat -c "size %s" ./*_state ./*_usage 2>/dev/null' sh "$state" </dev/null

[ -n "$seconds" ] || { echo "slurm_rehearsal is false" >&2 && exit 1; }
for program in unshare setpriv mount ip tar timeout slurmctld; do
    command -v $program >/dev/null || { echo "it has no $program" >&2 && exit 1; }
done

# shellcheck disable=SC2016
runuser -u "$user" -- timeout 6 sh -c 'while [ -n "$2" ] && [ "$(stat -c %.9Y "$1" || echo "$2")" = "$2" ]; do
        sleep 0.1
    done
    stat -c "saved %.9Y" "$1"' sh "$state/job_state" "$outdated" </dev/null 2>/dev/null || echo "saved $outdated"
echo "began $(date +%s)"

# The path of every socket that something listens on. The sandbox's own list will be empty.
SOCKETS=$(sed -n 's|^[^ ]*: [^ ]* [^ ]* [^ ]* [^ ]* [^ ]*  *[0-9]* /|/|p' /proc/net/unix | sort -u)

# When the first process of the namespaces ends, the kernel ends all others and drops the mounts.
exec env -i PATH="$PATH" LC_ALL=C SOCKETS="$SOCKETS" \
    unshare --mount --net --ipc --pid --fork --kill-child --mount-proc --propagation private \
    timeout --signal=KILL "$seconds" sh -c "$sandbox" rehearsal "$@"
