# shellcheck shell=sh
# Prints the path of nccl-tests' all-reduce. Some builds mark the one that has MPI by its name.
# Arguments: the path or name, if the admin gave one.
PATH=$PATH:/opt/nccl-tests/build:/usr/local/nccl-tests/build
[ $# -gt 0 ] || set -- all_reduce_perf_mpi all_reduce_perf
for program; do
    command -v -- "$program" && exit
done
exit 1
