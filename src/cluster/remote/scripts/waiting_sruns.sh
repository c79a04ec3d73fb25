# shellcheck shell=sh
# Goes before the scripts that look after an srun that has yet to start its step.

# One that has started its step has forked a second srun.
waiting_sruns() {
    ps -C srun -o pid= -o ppid= | awk '{ parent[$1] = $2; has_child[$2] = 1 }
        END { for (pid in parent) if (!(pid in has_child) && !(parent[pid] in parent)) print pid }'
}
