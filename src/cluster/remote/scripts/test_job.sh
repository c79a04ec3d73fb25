# shellcheck shell=sh
# Runs a job on a reserved node, which must be given all of the node's GPUs. One partition that
# takes it is enough.
# Arguments: the node, its number of GPUs, then its partitions.
node=$1 gpus=$2
shift 2

gres=
if [ "$gpus" -gt 0 ]; then gres=--gres=gpu:$gpus; fi
# shellcheck disable=SC2016 # the job expands it
job='
[ "$1" = 0 ] || [ "${SLURM_GPUS_ON_NODE:-$1}" = "$1" ] || { echo "it got $SLURM_GPUS_ON_NODE of $1 GPUs" >&2; exit 1; }
[ "$1" = 0 ] || ! command -v nvidia-smi >/dev/null || nvidia-smi -L >&2'
failure=
for partition; do
    # shellcheck disable=SC2086 # it may be no word
    said=$(srun --job-name=slurmforge-check --reservation="slurmforge-$node" --nodelist="$node" \
        --partition="$partition" --time=1 --immediate=20 --chdir=/ $gres sh -c "$job" sh "$gpus" 2>&1) && exit
    case $said in *"Unable to allocate resources"*) ;; *) failure=$said ;; esac
done
# A site's limits may admit no such job of root's. A step that goes past the controller needs none.
if [ -z "$failure" ]; then
    failure=$(srun --no-allocate --nodelist="$node" --chdir=/ true 2>&1) && exit
fi
echo "$failure" >&2
exit 1
