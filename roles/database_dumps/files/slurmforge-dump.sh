#!/bin/sh
# Managed by slurmforge. Dumps the accounting database, and sends a copy to another host.
# Arguments: the database, the folder, how many dumps to keep, and perhaps ssh's arguments for the copy.
set -eu
database=$1 folder=$2 keep=$3
shift 3

"$(command -v mariadb-dump || echo mysqldump)" --single-transaction --databases "$database" |
    gzip | /usr/local/libexec/slurmforge-keep-dump "$folder" "$keep"

if [ $# -gt 0 ]; then
    for newest in "$folder"/accounting-*.v1.sql.gz; do :; done
    ssh -F none -T -i /etc/slurmforge-dumps/key -o UserKnownHostsFile=/etc/slurmforge-dumps/known_hosts \
        -o HostKeyAlias=keeper -o StrictHostKeyChecking=yes -o BatchMode=yes -o ServerAliveInterval=30 \
        "$@" <"$newest"
fi

metrics=/var/lib/slurmforge-metrics
if [ -d $metrics ]; then
    next=$(mktemp)
    echo "slurm_dump_success_timestamp_seconds $(date +%s)" >"$next"
    chmod 644 "$next"
    mv -fT "$next" $metrics/dump.prom
fi
