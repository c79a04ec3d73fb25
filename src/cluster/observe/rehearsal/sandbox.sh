# shellcheck shell=sh
# Runs in new namespaces. Shuts itself off from the host, starts slurmctld on the files in the tar
# archive on stdin and on a copy of the state, and lists what it then has.
# Arguments: the state folder, Slurm's user, the sandbox's folder and address, list.sh, the folder of
# a staged Slurm or "", and the files that are to leave /etc/slurm.
state=$1 user=$2 folder=$3 address=$4 list=$5 staged=$6
shift 6
set -e
group=$(id -g "$user")
umask 022

# A SlurmUser of root keeps only what slurmctld needs to set its groups.
as_slurm() {
    setpriv --reuid="$user" --regid="$group" --init-groups --no-new-privs --inh-caps=-all \
        --bounding-set=-all,+setuid,+setgid -- "$@"
}

cover() {
    mount -n -t tmpfs -o "mode=$2" rehearsal "$1"
}

# The shell's own folder is still the one that was covered.
uncover() {
    mount -n --no-canonicalize --bind "$1" "$2"
}

# The host runs short of memory before the live slurmctld does.
echo 1000 >/proc/self/oom_score_adj
# shellcheck disable=SC3045 # dash and bash have it
ulimit -c 0

# Nothing can be written. A mount that resists is one that is hidden, or closed to Slurm's user.
awk '$4 ~ /^rw/ && $2 !~ "^/(run|dev|proc)(/|$)" && !seen[$2]++ { gsub(/\\/, "\\0", $2); print $2 }' \
    /proc/self/mounts | while read -r path; do
    case $path in *\\*) path=$(printf %b "$path") ;; esac
    mount -n --no-canonicalize -o remount,bind,ro "$path" 2>/dev/null || ! as_slurm test -w "$path" ||
        { echo "cannot make $path read-only" >&2 && exit 1; }
done
mount -n -o remount,bind,ro /proc

# No service can be reached, except those that look users up.
cd /run
cover /run 1777
for service in nscd nslcd samba systemd/userdb; do
    if [ -d $service ]; then
        mkdir -p /run/$service
        uncover $service /run/$service
        mount -n -o remount,bind,ro /run/$service
    fi
done
cd /dev
cover /dev 755
mkdir -m 1777 /dev/shm
ln -s /proc/self/fd /dev/fd
for device in null zero random urandom; do
    : >/dev/$device
    uncover $device /dev/$device
done
cd /
printf '%s\n' "$SOCKETS" | while read -r socket; do
    case $socket in /run/* | /var/run/* | /var/lib/sss/pipes/nss) continue ;; esac
    if [ -S "$socket" ]; then mount -n --bind /dev/null "$socket"; fi
done
ip -batch - <<END
link set lo up
address add $address/32 dev lo
END

if [ -n "$staged" ]; then
    while read -r source target; do mount -n --bind "$source" "$target"; done <"$staged/binds"
    LD_LIBRARY_PATH=$(cat "$staged/libraries")
    export LD_LIBRARY_PATH
fi

# The new files.
mkdir -p "$folder/slurm" "$folder/state" "$folder/own" /run/munge
cp -a /etc/slurm/. "$folder/slurm"
tar -C "$folder" -xpf -
for name in "$@"; do rm -f "$folder/slurm/$name"; done
chown "$user" "$folder/state" "$folder/own" /run/munge
mount -n --bind "$folder/slurm" /etc/slurm
read -r name </proc/sys/kernel/hostname
{ echo "$address $name ${name%%.*}" && cat "$folder/nodes" /etc/hosts; } >"$folder/hosts"
mount -n --bind "$folder/hosts" /etc/hosts

# The state, without its triggers. Of the jobs' scripts, slurmctld only looks whether they are there.
# shellcheck disable=SC2016
as_slurm sh -ec 'cd "$1"
    for name in job_state node_state part_state resv_state; do
        [ -e "$1/$name" ] || [ -e "$1/$name.old" ] || continue
        cp "$1/$name" "$2" 2>/dev/null || cp "$1/$name.old" "$2/$name"
    done
    ln -s "$1"/hash.* "$1"/jwt* "$2"' sh "$state" "$folder/state"

# A site's script may expect to write there.
find /var/log -xdev -maxdepth 4 -type d -print0 >"$folder/log-folders" 2>/dev/null || true
for path in /tmp /var/tmp /var/log; do
    case $state in "$path"/*) ;; *) cover $path 1777 ;; esac
done
xargs -0 mkdir -p -m 1777 <"$folder/log-folders" 2>/dev/null || true

# A key of its own, so that no credential of the rehearsal counts on the cluster.
if command -v munged >/dev/null; then
    # shellcheck disable=SC2016
    as_slurm sh -ec 'umask 077; cd "$1"; head -c 64 /dev/urandom >key
        munged --force --key-file=key --log-file="$1/munged.log" --pid-file="$1/munged.pid" --seed-file="$1/seed"' \
        sh "$folder/own" >/dev/null 2>"$folder/munged" || { cat "$folder/munged" >&2 && exit 1; }
fi

set +e
log=$folder/log
finish() {
    echo "== $1"
    tail -c 1000000 "$log"
    exit
}

: >"$log"
while read -r interpreter script; do
    # A script may switch that syntax on, which -n does not follow.
    case $interpreter in */bash) set -- -O extglob ;; *) set -- ;; esac
    if [ -x "$interpreter" ]; then as_slurm "$interpreter" "$@" -n "/etc/slurm/$script" 2>&1; fi
done <"$folder/scripts" | sed 's/^/error: /' >"$log"
if [ -s "$log" ]; then finish fails; fi

as_slurm slurmctld -D >>"$log" 2>&1 </dev/null &
daemon=$!
# Ahead of the sandbox's own limit, so that the log comes out.
(sleep 60 && echo "fatal: slurmctld has not answered within a minute" >>"$log" && kill -KILL $daemon) >/dev/null 2>&1 &
until grep -q 'Running as primary controller' "$log"; do
    kill -0 $daemon 2>/dev/null || finish fails
    sleep 0.02
done

listing=$(sh -c "$list" 2>"$folder/client") && is_listed=yes
# It has sbatch load cli_filter.lua, and ends before it loads the nodes' SPANK plugins.
if grep -qi '^ *CliFilterPlugins' /etc/slurm/slurm.conf; then
    echo PlugStackConfig=/dev/null >>/etc/slurm/slurm.conf
    as_slurm timeout --verbose 10 sbatch --usage >/dev/null 2>"$folder/filter" || { cat "$folder/filter" >>"$log" && finish fails; }
fi
if ! kill -0 $daemon 2>/dev/null; then finish fails; fi
if [ -z "$is_listed" ]; then
    cat "$folder/client" >>"$log"
    finish fails
fi
echo "== listing"
printf '%s\n' "$listing"
finish starts
