# shellcheck shell=sh disable=SC2154
# Goes before database.sh. The staged slurmdbd converts a copy of the database, while the old one is
# paused. So the original stays whole, and the old slurmdbd can start again at any moment.

# A reboot ends the pause.
pause=/run/systemd/system/slurmdbd.service.d/slurmforge-paused.conf
work=/run/slurmforge-trial

is_paused() {
    [ -e $pause ]
}

end_pause() {
    systemctl stop slurmforge-backlog slurmforge-trial 2>/dev/null || true
    rm -rf "$folder/converted" $pause $work
    sql -e "DROP DATABASE IF EXISTS $trial; DROP USER IF EXISTS $trial@localhost" || true
    systemctl daemon-reload
    systemctl reset-failed slurmdbd 2>/dev/null || true
    systemctl start slurmdbd
}

# Starts the old slurmdbd before slurmctld has to drop a record, or once nobody has come for the copy.
watch_backlog() {
    most=$(scontrol show config | awk '$1 == "MaxDBDMsgs" { print int($3 * 0.75) }')
    mkdir -p $work
    cat >$work/watch.sh <<'END'
folder=$1 most=$2 pause=$3
while sleep 5; do
    waiting=$(sdiag | sed -n 's/^DBD Agent queue size: //p')
    if [ "${waiting:-0}" -gt "$most" ]; then
        echo "slurmctld had $waiting records waiting. Raise MaxDBDMsgs, or purge old records first."
    elif [ -n "$(find "$folder/converted" -mmin +15 2>/dev/null)" ]; then
        echo "nobody switched to the converted copy for 15 minutes"
    else
        continue
    fi >"$folder/given-up"
    systemctl stop slurmforge-database slurmforge-trial
    rm -f "$pause" "$folder/converted"
    systemctl daemon-reload
    exec systemctl start slurmdbd
done
END
    systemctl stop slurmforge-backlog 2>/dev/null || true
    systemd-run --quiet --collect --unit=slurmforge-backlog sh $work/watch.sh "$folder" "${most:-7500}" $pause
}

begin_pause() {
    rm -f "$folder/converted" "$folder/given-up"
    watch_backlog
    mkdir -p "${pause%/*}"
    printf '[Unit]\nConditionPathExists=!%s\n' $pause >$pause
    systemctl daemon-reload
    systemctl stop slurmdbd
}

# The settings of a service that sees the staged Slurm in place of the installed one.
staged_settings() {
    echo "BindReadOnlyPaths=$(tr ' ' : <"$stage/binds" | paste -s -d ' ')"
    echo "Environment=LD_LIBRARY_PATH=$(cat "$stage/libraries")"
}

# It has an account that reaches only the copy, and a port that no controller knows. It purges nothing.
configure_trial() {
    password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n') port=16819
    while [ -n "$(ss -Hltn "sport = :$port")" ]; do port=$((port + 1)); done
    echo "DROP USER IF EXISTS $trial@localhost; CREATE USER $trial@localhost IDENTIFIED BY 'Aa-$password';
        GRANT ALL ON $trial.* TO $trial@localhost" | sql
    {
        grep -Eiv '^ *(Archive|Purge|DbdBackupHost|DbdPort|PidFile|LogFile|DebugLevel|Storage[A-SU-Z])' /etc/slurm/slurmdbd.conf
        printf '%s\n' "DbdPort=$port" PidFile=$work/pid LogFile=$work/log DebugLevel=info StorageHost=localhost \
            "StorageUser=$trial" "StoragePass=Aa-$password" "StorageLoc=$trial"
    } >$work/slurmdbd.conf
    : >$work/log
    : >$work/pid
    chown "$slurm_user" $work/slurmdbd.conf $work/log $work/pid
    chmod 711 $work
}

convert_copy() {
    systemctl stop slurmforge-trial 2>/dev/null || true
    configure_trial
    staged_settings | sed 's/^/--property=/' | xargs -d '\n' sh -c 'exec systemd-run "$@" slurmdbd -D' sh \
        --quiet --collect --unit=slurmforge-trial --uid="$slurm_user" \
        --property=BindReadOnlyPaths=$work/slurmdbd.conf:/etc/slurm/slurmdbd.conf \
        --setenv=MYSQL_UNIX_PORT="$(sql -e 'SELECT @@socket')"
    until grep -q 'slurmdbd version .* started' $work/log; do
        if ! systemctl is-active --quiet slurmforge-trial; then
            { cat $work/log && journalctl --quiet --output=cat --unit=slurmforge-trial --lines=5; } |
                grep -E 'fatal|error' | tail -n 5 >&2
            rm "$stage/version"
            fail "the new slurmdbd cannot convert a copy of the database. The old one runs again."
        fi
        sleep 0.2
    done
    systemctl stop slurmforge-trial
    [ "$(own_records "$trial")" = "$(cat "$folder/own-records")" ] ||
        fail "the converted copy has other jobs or steps than the database. The old slurmdbd runs again."
}

replace_with_trial() {
    sql -e "DROP DATABASE IF EXISTS slurmforge_replaced"
    swap "$database" slurmforge_replaced
}

switch_to_copy() {
    systemctl stop slurmforge-backlog 2>/dev/null || true
    if ! is_paused || [ ! -e "$folder/converted" ]; then
        end_pause
        fail "the old slurmdbd runs again: $(cat "$folder/given-up" 2>/dev/null || echo the conversion was interrupted)"
    fi
    mkdir -p "${dbd_on_stage%/*}"
    { echo '[Service]' && staged_settings; } >"$dbd_on_stage.new"
    chmod 644 "$dbd_on_stage.new"
    sync "$dbd_on_stage.new"
    mv "$dbd_on_stage.new" "$dbd_on_stage"
    # A table with a site's trigger cannot move. slurmdbd then converts the original, as it has the copy.
    replace_with_trial || true
}

# Only the queue of a controller that is still old can go with the old database.
take_back() {
    check
    load "$trial"
    systemctl stop slurmdbd
    trap end_pause EXIT
    compare
    replace_with_trial
    rm "$dbd_on_stage"
}
