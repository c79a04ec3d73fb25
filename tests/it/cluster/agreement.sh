# shellcheck shell=sh
# Starts slurmctld on each folder of settings in turn, and prints whether it came to answer.
set -u
state=/var/spool/slurmctld
cp -a $state /tmp/state
install -d -o slurm /run/slurmctld

listens() {
    grep -qs ':1AA1 0*:0000 0A' /proc/net/tcp /proc/net/tcp6
}

for folder in /tmp/cases/*; do
    cp /etc/slurm/cgroup.conf /etc/slurm/gres.conf "$folder"
    find $state -mindepth 1 -delete
    if grep -q slurmdbd "$folder/slurm.conf"; then cp -a /tmp/state/. $state; fi
    SLURM_CONF=$folder/slurm.conf timeout -s KILL 60 slurmctld -D >"$folder/log" 2>&1 &
    guard=$!
    {
        until listens; do sleep 0.01; done
        # Some of its threads find a fault only after it has begun to answer.
        sinfo >/dev/null 2>&1 && sleep 0.05 && ! grep -q fatal: "$folder/log" && : >"$folder/answers"
        kill -KILL -$guard
    } 2>/dev/null &
    asker=$!
    wait $guard 2>/dev/null
    kill $asker 2>/dev/null
    while listens; do sleep 0.01; done
    if [ -e "$folder/answers" ]; then verdict=runs; else verdict=stops; fi
    echo "$verdict $(grep -oE '(fatal|error): .*' "$folder/log" | tail -n 2 | tr '\n' ' ')"
done
