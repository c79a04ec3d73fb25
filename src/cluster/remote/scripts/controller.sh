# shellcheck shell=sh disable=SC2154
# Goes before the scripts that read a controller's queue and state.

# An NFS server may not trust root.
as_slurm() {
    runuser -u "$slurm_user" -- "$@"
}

queue() {
    config=$(timeout 60 scontrol show config) && jobs=$(timeout 60 squeue --all --noheader --sort=i --format='%i %T %N') || return
    echo "$config" | grep '^NEXT_JOB_ID' | tr -s ' '
    echo "$jobs"
}
