#!/bin/sh
# Managed by slurmforge. Writes Slurm's metrics in Prometheus's text format, twice a minute.
# Arguments: the file.
# shellcheck disable=SC2016 # the $ are awk's
export LC_ALL=C

# Long enough for a client to give up on a dead primary and ask the backup.
ask() { timeout 90 "$@" 2>/dev/null; }

controllers() {
    ask scontrol ping | awk '/^Slurmctld\(/ {
        printf "slurm_controller_up{controller=\"%s\"} %d\n", $3, $5 == "UP"
    }'
}

nodes() {
    # The mark tells a node's line from the further lines of a reason.
    read -r mark </proc/sys/kernel/random/uuid
    ask sinfo -a -h -N -O "NodeList:0@$mark|,StateComplete:0|,CPUsState:0|,Gres:0|,GresUsed:0|,Reason:0" | awk -F '|' -v mark="@$mark" '
        # From a list such as gpu:a100:2(IDX:0,3),shard:0
        function gpus(list,    entries, parts, i, last, sum) {
            gsub(/\([^)]*\)/, "", list)
            for (i = split(list, entries, ","); i > 0; i--) {
                last = split(entries[i], parts, ":")
                if (parts[1] == "gpu") sum += parts[last]
            }
            return sum + 0
        }
        # A node has a line for each of its partitions.
        sub(mark, "", $1) && !seen[$1]++ {
            node = "node=\"" $1 "\""
            split($3, cpus, "/")
            reason = $6
            for (i = 7; i <= NF; i++) reason = reason "|" $i
            gsub(/[^ -~]|["\\]/, "?", reason)
            printf "slurm_node_state{%s,state=\"%s\"} 1\n", node, $2
            printf "slurm_node_cpus{%s} %d\n", node, cpus[4]
            printf "slurm_node_cpus_allocated{%s} %d\n", node, cpus[1]
            printf "slurm_node_gpus{%s} %d\n", node, gpus($4)
            printf "slurm_node_gpus_allocated{%s} %d\n", node, gpus($5)
            if ($2 ~ /drain|down|fail|inval/) printf "slurm_node_out_of_service{%s,reason=\"%s\"} 1\n", node, reason
        }'
}

jobs_by_state() {
    ask squeue -a -h -o '%T|%P' | awk -F '|' '
        { count["state=\"" tolower($1) "\",partition=\"" $2 "\""]++ }
        END { for (labels in count) printf "slurm_jobs{%s} %d\n", labels, count[labels] }'
}

while :; do
    # Without the file, Slurm's commands would search DNS for a controller.
    if [ -e /etc/slurm/slurm.conf ]; then
        { controllers && nodes && jobs_by_state; } | sort >"$1.new" && mv -f "$1.new" "$1"
    fi
    sleep 30
done
