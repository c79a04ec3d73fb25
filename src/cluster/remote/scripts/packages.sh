# shellcheck shell=sh disable=SC2034
# Moves all of a host's Slurm packages to one version, up or down.
# Arguments: the action, a release or an exact version, the folder to stage it in, then the action's own.
#   check      stages it, in a temporary folder unless one is named. Prints its exact "version", the
#              host's "cgroup" version, and "lost FILE" for each plugin that it lacks.
#   stage      stages it
#   switch     puts it in place under the running daemons, and installs it
#   install    installs it, and leaves the daemons as they are
#   hold-srun  makes the new srun wait for the nodes of its job
#   unstage    removes every stage, and what holds srun
action=$1 version=$2 stage=$3
shift 3
# From the moment that the new files are in place until their packages are installed.
unfinished=/var/cache/slurmforge/staged/unfinished
set -e
umask 022
cd /

in_passing() {
    stage=$(mktemp -d)
    chmod 755 "$stage"
    trap 'rm -rf "$stage"' EXIT
}

case $action in
    check)
        [ -n "$stage" ] || in_passing
        stage
        echo "version $(cat "$stage/version")"
        if [ -e /sys/fs/cgroup/cgroup.controllers ]; then echo "cgroup v2"; else echo "cgroup v1"; fi
        lost_plugins | sed 's/^/lost /'
        ;;
    stage)
        # The repositories may have a better build by now.
        if [ -n "$(find "$stage/version" -mmin +10 2>/dev/null)" ]; then outdate_stage; fi
        stage
        ;;
    switch)
        stage
        switch "$@"
        ;;
    install)
        [ -e "$stage/version" ] || in_passing
        stage
        install_needs
        install_slurm
        rm -f "$unfinished"
        ;;
    hold-srun)
        mkdir -p "${stage%/*}"
        hold_srun
        ;;
    unstage)
        [ ! -e "$unfinished" ] || fail "its switch to another Slurm has not finished: run the upgrade again"
        staged=${stage%/*}
        for stage in "$staged"/*; do
            [ -e "$stage/placed" ] || put_back
            tidy_up
        done
        remove_gates
        rm -rf "$staged" "$staged"-on-trial-*
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
