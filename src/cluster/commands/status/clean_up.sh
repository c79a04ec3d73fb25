# shellcheck shell=sh
# Cancels the jobs of this name, and gives their epilogs some time to end.
# Arguments: the name.
scancel --name="$1" || exit
for _ in $(seq 40); do
    [ -n "$(squeue --all --noheader --name="$1")" ] || exit 0
    sleep 0.25
done
