# shellcheck shell=sh
# Has each srun that waits for a step ask again.
#
# A controller that has just read its files starts no step on a node until that has registered. It
# tells srun to wait for a call, which does not come, and srun asks again only after SlurmctldTimeout.
# Any connection to its newest port counts as that call.
earlier=$(waiting_sruns)
[ -n "$earlier" ] || exit 0
# The others were just starting.
sleep 0.5
listeners=$(ss -Hltnp)
for pid in $(waiting_sruns | grep -Fx "$earlier"); do
    grep -qsz '^SLURM_JOB_ID=' "/proc/$pid/environ" || continue
    port=$(echo "$listeners" | sed -n "s/^.*:\([0-9][0-9]*\) .*,pid=$pid,fd=\([0-9]*\).*/\2 \1/p" | sort -n | tail -n 1)
    # shellcheck disable=SC2016 # bash expands it
    [ -z "$port" ] || timeout 2 bash -c ': >"/dev/tcp/localhost/$1"' sh "${port#* }" 2>/dev/null || true
done
