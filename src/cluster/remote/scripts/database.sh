# shellcheck shell=sh disable=SC2154,SC2034
# The accounting database through an upgrade.
# Arguments: the action, the database, the backups' folder, the cluster's name, Slurm's user, and the
# folder of the staged Slurm.
#   room       fails unless there is space for a dump, a copy and its conversion
#   convert    pauses slurmdbd, dumps the database, restores the dump under another name and converts that
#   switch     starts the staged slurmdbd on that copy
#   interrupt  ends a conversion that is under way
#   take-back  returns to the installed slurmdbd, unless the staged one has taken a record
#   check      fails if the dump is missing, cut short or altered
#   prove      as "check", and restores it under another name
#   compare    fails if the database has records that the dump lacks
#   restore    replaces it with the dump, which must have been proven. slurmdbd must be stopped.
action=$1 database=$2 folder=$3 cluster=$4 slurm_user=$5 stage=$6
dump=$folder/database.sql
set -e
umask 077

dumper=$(command -v mariadb-dump || command -v mysqldump)

# One statement for each table that matches, with its name in place of "&".
for_tables() {
    tables "$1" | sed -n -e "/^${4-}\$/d" -e "/$2/s/.*/$3;/p" | sql "$1"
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

own_records() {
    # shellcheck disable=SC2016
    for_tables "$1" "^${cluster}_\(job\|step\)_table\$" 'SELECT COUNT(*), SUM(time_start > 0), SUM(time_end > 0) FROM `&`'
}

# A table that a conversion adds gets the database's collation.
load() {
    collation=$(sql -e "SELECT default_collation_name FROM information_schema.schemata WHERE schema_name = '$database'")
    sql -e "DROP DATABASE IF EXISTS \`$1\`; CREATE DATABASE \`$1\` ${collation:+COLLATE $collation}"
    sql "$1" <"$dump"
}

# Notes that the dump has been restored on trial as it is now.
seal() {
    sha256sum <"$dump" >"$dump.sha256.new"
    sync "$dump" "$folder"/*records "$dump.sha256.new"
    mv -f "$dump.sha256.new" "$dump.sha256"
}

check() {
    [ -f "$dump" ] || fail "$dump is missing"
    [ -f "$folder/records" ] || fail "$folder/records is missing"
    tail -n 2 "$dump" | grep -q '^-- Dump completed' || fail "$dump is cut short"
    [ ! -e "$dump.sha256" ] || sha256sum <"$dump" | cmp -s - "$dump.sha256" || fail "$dump has changed since it was made"
}

compare() {
    [ "$(records "$database")" = "$(cat "$folder/records")" ] ||
        fail "the database has accounts, limits or other clusters' jobs that its backup lacks"
    [ ! -e "$folder/own-records" ] || [ "$(own_records "$database")" = "$(cat "$folder/own-records")" ] ||
        fail "the database has recorded jobs or steps since the backup"
}

save() {
    rm -f "$dump.sha256"
    "$dumper" --comments --single-transaction --routines --hex-blob --result-file="$dump" "$database"
    load "$trial"
    original=$(checksums "$database") copy=$(checksums "$trial")
    if [ -z "$original" ] || [ "$original" != "$copy" ]; then
        fail "$dump does not restore to what the database holds"
    fi
    records "$database" >"$folder/records"
    own_records "$database" >"$folder/own-records"
    seal
}

case $action in
    room)
        kib=$(sql "$database" -e 'SELECT COALESCE(SUM(data_length + index_length), 0) DIV 512
            FROM information_schema.tables WHERE table_schema = DATABASE()')
        for path in "$(sql -e 'SELECT @@datadir')" /var/lib/slurmforge; do
            free=$(df -Pk -- "$path" | awk 'NR == 2 { print $4 }')
            [ "$free" -ge "$kib" ] || fail "$path has $((free / 1024)) MiB free, and the database's backup needs $((kib / 1024))"
        done
        ;;
    convert)
        if [ -e "$dbd_on_stage" ] || { is_paused && [ -e "$folder/converted" ]; }; then exit; fi
        mkdir -p "$folder"
        trap end_pause EXIT
        begin_pause
        save
        convert_copy
        : >"$folder/converted"
        trap - EXIT
        ;;
    switch)
        [ -e "$dbd_on_stage" ] || switch_to_copy
        end_pause
        await_slurmdbd
        sql -e "DROP DATABASE IF EXISTS slurmforge_replaced"
        ;;
    interrupt) if is_paused && [ ! -e "$dbd_on_stage" ]; then systemctl stop slurmforge-database 2>/dev/null || true; fi ;;
    take-back)
        if [ -e "$dbd_on_stage" ]; then take_back; fi
        trap - EXIT
        end_pause
        sql -e "DROP DATABASE IF EXISTS slurmforge_replaced"
        ;;
    compare) compare ;;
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
        if [ -e "$dbd_on_stage" ]; then rm "$dbd_on_stage" && systemctl daemon-reload; fi
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
