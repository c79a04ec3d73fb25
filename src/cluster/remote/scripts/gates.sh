# shellcheck shell=sh disable=SC2154
# Goes before switch.sh. A gate stands in a program's place, and makes whoever starts it wait.
#
# It is only a first line that names its keeper: a shell that had to open the gate itself might find
# the program there by then. The keepers are in bash, which passes on a user's exported functions.
keepers=/usr/lib/slurmforge locks=/run/slurmforge-gates
real_srun=$keepers/srun

# Argument: its name. Its script is on stdin.
add_keeper() {
    mkdir -p $keepers
    { echo '#!/bin/bash -p' && cat; } >"$keepers/$1.new"
    chmod 755 "$keepers/$1.new"
    mv -f "$keepers/$1.new" "$keepers/$1"
}

add_gatekeeper() {
    mkdir -p $locks
    add_keeper gate <<'END'
# Managed by slurmforge. Holds one of Slurm's programs back while its files change.
/usr/bin/flock --shared "/run/slurmforge-gates/$1" /bin/true 2>/dev/null
shift
path=$(/usr/bin/readlink -f -- "$1")
read -r -n 64 line <"$path"
# The switch was cut short.
if [[ $line == '#!/usr/lib/slurmforge/gate '* ]]; then exec -a "$1" "${path%/*}/.slurmforge-old/${path##*/}" "${@:2}"; fi
exec "$@"
END
}

# Arguments: the name of a lock, a descriptor for it, then the programs. They must have been kept.
close_gate() {
    name=$1 descriptor=$2
    shift 2
    # Nobody else can hold a file that has no name yet.
    eval "exec $descriptor>$locks/.$name"
    flock "$descriptor"
    mv -f "$locks/.$name" "$locks/$name"
    for path; do
        echo "#!$keepers/gate $name" >"$path.slurmforge"
        chmod 755 "$path.slurmforge"
        mv -f "$path.slurmforge" "$path"
    done
}

# Slurm 26.05's srun cannot start a step on a node whose slurmd is older.
add_srun_keeper() {
    add_keeper await-nodes <<END
# Managed by slurmforge. While an upgrade switches the nodes, a step waits for those of its job.
release=$(echo "$version" | cut -d . -f 1,2) real=$real_srun
END
    cat >>$keepers/await-nodes <<'END'
shift
nodes=${SLURM_JOB_NODELIST-} out_of_play='NOT_RESPONDING|DOWN|FUTURE'
if [[ -z $nodes || -n ${SLURM_HET_SIZE-} ]]; then nodes= out_of_play+='|DRAIN'; fi
for ((waited = 0; ; waited++)); do
    [[ -e $real && ! $real -ef /usr/bin/srun ]] || exec -a srun /usr/bin/srun "$@"
    behind=$(/usr/bin/scontrol --oneliner show node ${nodes:+"$nodes"} 2>/dev/null </dev/null |
        /usr/bin/grep -v " Version=$release" | /usr/bin/grep -Ev " State=[^ ]*($out_of_play)" | /usr/bin/grep -c '^NodeName=')
    # An srun outside a job may well get new nodes only.
    if ((behind == 0)) || [[ -z ${SLURM_JOB_ID-} && $SECONDS -ge 300 ]]; then exec -a srun "$real" "$@"; fi
    if ((waited == 60)); then echo "srun: waiting for $behind nodes to get Slurm $release" >&2; fi
    /bin/sleep $((1 + waited / 30))
done
END
}

may_hold_srun() {
    has_apt && [ "$(true_name /usr/bin/srun)" = /usr/bin/srun ] && [ -e /usr/bin/srun ]
}

# From then on, dpkg leaves the gate alone.
divert_srun() {
    dpkg-divert --quiet --local --no-rename --divert $real_srun --add /usr/bin/srun
}

# For a host that has the new srun.
hold_srun() {
    may_hold_srun || return 0
    add_srun_keeper
    [ "$(head -c 2 /usr/bin/srun)" = '#!' ] || ln -f /usr/bin/srun $real_srun
    divert_srun
    echo "#!$keepers/await-nodes" >/usr/bin/srun.slurmforge
    chmod 755 /usr/bin/srun.slurmforge
    mv -f /usr/bin/srun.slurmforge /usr/bin/srun
}

remove_gates() {
    if [ -e $real_srun ]; then
        ln -f $real_srun /usr/bin/srun
        dpkg-divert --quiet --local --no-rename --divert $real_srun --remove /usr/bin/srun
        # For one that is just passing.
        sleep 1
    fi
    rm -rf $keepers $locks
}
