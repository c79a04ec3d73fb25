# shellcheck shell=sh
# What an upgrade must know of a host's jobs and plugins. Changes nothing.
# Argument: the action.
#   plugins       prints the SPANK plugins that slurmforge does not build
#   step-managers prints the nodes of each job whose steps its own slurmstepd manages
#   survivors     prints the jobs that have run here since before the last switch to another release
#   sessions      prints the jobs whose srun or salloc runs here
action=$1
set -e
unset SQUEUE_FORMAT SQUEUE_FORMAT2 SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS SQUEUE_USERS SLURM_CLUSTERS

# Argument: a plugstack file.
plugins_in() {
    [ -f "$1" ] || return 0
    while read -r word path _ || [ -n "$word" ]; do
        case $word:$path in
            include:/*) for file in $path; do (plugins_in "$file"); done ;;
            include:*) for file in "${1%/*}"/$path; do (plugins_in "$file"); done ;;
            *:/usr/local/lib/slurmforge/*) ;;
            required:* | optional:*) echo "$path" ;;
        esac
    done <"$1"
}

case $action in
    plugins)
        own=$(sed -n 's/^ *PlugStackConfig *= *\([^ #]*\).*/\1/Ip' /etc/slurm/slurm.conf | tail -n 1)
        plugins_in "${own:-/etc/slurm/plugstack.conf}"
        ;;
    step-managers)
        jobs=$(scontrol --all show job)
        echo "$jobs" | awk '/^JobId=/ { nodes = "" } /^   NodeList=[^(]/ { nodes = substr($1, 10) }
            /^   StepMgrEnabled=Yes/ && nodes != "" { print nodes }'
        ;;
    survivors)
        [ -s /run/slurmforge-survivors ] || exit 0
        left=$(pgrep -a slurmstepd | sed -n 's/.*\[\([0-9]*\)[.].*/\1/p' | sort -u | grep -Fxf /run/slurmforge-survivors | paste -s -d ,)
        [ -z "$left" ] || squeue --all --noheader --format=%i --jobs="$left,$left"
        ;;
    sessions)
        pgrep -x 'srun|salloc' >/dev/null || exit 0
        jobs=$(squeue --all --noheader --Format='JobArrayID:0|,BatchFlag:0|,AllocNodes:0')
        echo "$jobs" | awk -F '|' -v host="$(uname -n | cut -d . -f 1)" '{ sub(/[.:].*/, "", $3) } $2 == 0 && $3 == host { print $1 }'
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
