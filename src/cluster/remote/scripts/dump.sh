# shellcheck shell=sh disable=SC2154
# Restores one of the regular dumps of the accounting database.
# Arguments: the action, the database, the dump's path, and the cluster's name.
#   age       prints since when the database has known the cluster, if it does
#   fill      restores the dump if the database has no tables
#   replace   restores it unless that would lose a job's record
#   overrule  restores it whatever the database holds
# The dump is loaded under another name, and one statement then swaps the tables. The old ones stay.
action=$1 database=$2 dump=$3 cluster=$4
set -e

fail() {
    echo "$1" >&2
    exit 1
}

load() {
    trap 'sql -e "DROP DATABASE IF EXISTS $trial"; rm -f "$dump"' EXIT
    { gzip --test "$dump" && gzip -dc "$dump" | tail -n 1 | grep -q '^-- Dump completed'; } ||
        fail "the dump is cut short. Remove it from that host, and the next newest is taken."
    sql -e "DROP DATABASE IF EXISTS $trial; CREATE DATABASE $trial"
    # The dump names its own database.
    gzip -dc "$dump" | sed -e '/^CREATE DATABASE /d' -e '/^USE /d' | sql "$trial"
    tables "$trial" | grep -qxF "${cluster}_job_table" || fail "the dump is not of the cluster $cluster"
}

keeps_every_job() {
    lost=0
    for table in $(tables "$database" | grep '_job_table$'); do
        known="SELECT 1 FROM $trial.\`$table\` old WHERE old.id_job = new.id_job AND old.time_submit = new.time_submit"
        tables "$trial" | grep -qxF "$table" || known='SELECT 1 FROM DUAL WHERE 0'
        lost=$((lost + $(sql "$database" -e "SELECT COUNT(*) FROM \`$table\` new WHERE NOT EXISTS ($known)")))
    done
    [ $lost = 0 ] || fail "the database has records of $lost jobs that the dump lacks. With --force, they are set aside.$(stranded)"
}

# The waiting jobs whose association the dump lacks.
stranded() {
    associations=\`${cluster}_assoc_table\`
    sql "$database" -e "SELECT CONCAT(' Job ', id_job, ' could then start only if ', own.user, ' is given the account ', own.acct, ' again.')
        FROM \`${cluster}_job_table\` JOIN $associations own USING (id_assoc) WHERE time_start = 0 AND time_end = 0 AND NOT EXISTS
        (SELECT 1 FROM $trial.$associations old WHERE old.user = own.user AND old.acct = own.acct AND NOT old.deleted) LIMIT 10" | tr -d '\n'
}

swap_and_keep() {
    swap "$database" "slurmforge_replaced_$(date -u +%Y%m%dT%H%M%SZ)"
}

# Whatever happens, slurmdbd runs again.
while_stopped() {
    systemctl stop slurmdbd
    trap 'systemctl start slurmdbd; sql -e "DROP DATABASE IF EXISTS $trial"; rm -f "$dump"' EXIT
}

case $action in
    age)
        if tables "$database" | grep -qx cluster_table; then
            sql "$database" -e "SELECT creation_time FROM cluster_table WHERE name = '$cluster' AND NOT deleted"
        fi
        ;;
    fill)
        if [ -n "$(tables "$database")" ]; then rm -f "$dump"; else
            load
            swap_and_keep
        fi
        ;;
    replace)
        load
        keeps_every_job
        while_stopped
        keeps_every_job
        swap_and_keep
        ;;
    overrule)
        load
        while_stopped
        swap_and_keep
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
