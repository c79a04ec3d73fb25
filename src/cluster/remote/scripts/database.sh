# shellcheck shell=sh
# The accounting database's backup. slurmdbd must be stopped for "save" and "restore".
# Arguments: the action, the database, the backups' folder, and the cluster's name.
#   room     fails unless there is space for a dump, a trial restore and a conversion
#   save     dumps it, and proves the dump by restoring it under another name
#   check    fails if the dump is missing, cut short or altered
#   prove    as "check", and restores it under another name
#   compare  fails if it has records since then that the controllers' state would not bring back
#   restore  replaces it with the dump, which must have been proven
action=$1 database=$2 folder=$3 cluster=$4
dump=$folder/database.sql trial=slurmforge_trial
set -e
umask 077

client=$(command -v mariadb || command -v mysql)
dumper=$(command -v mariadb-dump || command -v mysqldump)

sql() {
    "$client" --batch --skip-column-names "$@"
}

# One statement for each table that matches, with its name in place of "&".
for_tables() {
    sql "$1" -e "SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'" | cut -f 1 |
        sed -n -e "/^${4-}\$/d" -e "/$2/s/.*/$3;/p" | sql "$1"
}

checksums() {
    # shellcheck disable=SC2016 # SQL's quotes
    for_tables "$1" . 'CHECKSUM TABLE `&` EXTENDED' | cut -d . -f 2-
}

# What sacctmgr has changed, and the jobs of other clusters that share the database.
records() {
    # A controller that registers adds its address and its TRES by itself.
    sql "$1" -e "SELECT COUNT(*) FROM txn_table
        WHERE COALESCE(info, '') NOT LIKE 'control_host=%' AND COALESCE(info, '') NOT LIKE 'type=%'"
    # shellcheck disable=SC2016
    for_tables "$1" '_job_table$' 'SELECT COUNT(*), SUM(time_end > 0) FROM `&`' "${cluster}_job_table"
}

load() {
    sql -e "DROP DATABASE IF EXISTS \`$1\`; CREATE DATABASE \`$1\`"
    sql "$1" <"$dump"
}

fail() {
    echo "$1" >&2
    exit 1
}

# Notes that the dump has been restored on trial as it is now.
seal() {
    sha256sum <"$dump" >"$dump.sha256.new"
    sync "$dump" "$folder/records" "$dump.sha256.new"
    mv -f "$dump.sha256.new" "$dump.sha256"
}

check() {
    [ -f "$dump" ] || fail "$dump is missing"
    [ -f "$folder/records" ] || fail "$folder/records is missing"
    tail -n 2 "$dump" | grep -q '^-- Dump completed' || fail "$dump is cut short"
    [ ! -e "$dump.sha256" ] || sha256sum <"$dump" | cmp -s - "$dump.sha256" || fail "$dump has changed since it was made"
}

case $action in
    room)
        kib=$(sql "$database" -e 'SELECT COALESCE(SUM(data_length + index_length), 0) DIV 512
            FROM information_schema.tables WHERE table_schema = DATABASE()')
        for path in "$(sql -e 'SELECT @@datadir')" /var/lib/slurmforge; do
            free=$(df -Pk -- "$path" | awk 'NR == 2 { print $4 }')
            if [ "$free" -lt "$kib" ]; then
                echo "$path has $((free / 1024)) MiB free, and the database's backup needs $((kib / 1024))" >&2
                exit 1
            fi
        done
        ;;
    save)
        mkdir -p "$folder"
        rm -f "$dump.sha256"
        "$dumper" --comments --single-transaction --routines --hex-blob --result-file="$dump" "$database"
        load "$trial"
        original=$(checksums "$database") copy=$(checksums "$trial")
        sql -e "DROP DATABASE $trial"
        if [ -z "$original" ] || [ "$original" != "$copy" ]; then
            fail "$dump does not restore to what the database holds"
        fi
        records "$database" >"$folder/records"
        seal
        ;;
    compare)
        if [ "$(records "$database")" != "$(cat "$folder/records")" ]; then
            fail "the database has accounts, limits or other clusters' jobs that its backup lacks"
        fi
        ;;
    check) check ;;
    prove)
        check
        trap 'sql -e "DROP DATABASE IF EXISTS $trial"' EXIT
        load "$trial"
        [ "$(records "$trial")" = "$(cat "$folder/records")" ] || fail "$dump does not restore to what the database held"
        seal
        ;;
    restore)
        check
        [ -e "$dump.sha256" ] || fail "$dump has not been restored on trial"
        load "$database"
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
