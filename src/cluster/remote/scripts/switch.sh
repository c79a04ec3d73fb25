# shellcheck shell=sh disable=SC2154,SC2034,SC2013
# Goes before packages.sh. Moves a host to the staged Slurm under its jobs.
#
# From 23.11, a daemon that gets SIGHUP starts the program at its own path, and hands that its listening
# socket. With a gate there, it stands still while its files change, and whoever calls it just waits.
# If the new program fails, the old daemon carries on.
before=.slurmforge-before
pyxis=/etc/slurm/plugstack.conf.d/pyxis.conf

main_pid() {
    systemctl show --value -p MainPID "$1"
}

# Arguments: a number of twentieths of a second, then a test.
within() {
    ticks=$1
    shift
    until "$@"; do
        [ $((ticks -= 1)) -gt 0 ] || return 1
        sleep 0.05
    done
}

# A program that has just started has yet to load its plugins.
is_settled() {
    ! pgrep --runstates R,D '^(slurmstepd|srun|sbatch|salloc|scontrol|squeue|sinfo|sacct)' >/dev/null 2>&1
}

commands() {
    for path in $(grep '/bin/' "$stage/files"); do
        path=$(true_name "$path")
        if [ -f "$path" ] && [ ! -L "$path" ]; then echo "$path"; fi
    done
}

hold_commands() {
    # shellcheck disable=SC2086 # these paths have no blanks
    close_gate commands 5 $gated
    sleep 0.7
}

is_parked() {
    pgrep -o -u "root,$slurm_user" -f "^/bin/bash -p $keepers/gate $1 " >"$stage/$1.successor"
}

# Arguments: a daemon, and a descriptor for its lock.
signal() {
    main_pid "$1" >"$stage/$1.pid"
    close_gate "$1" "$2" "$(true_name "$(readlink -f "/usr/sbin/$1")")"
    kill -HUP "$(cat "$stage/$1.pid")"
}

park_slurmd() {
    signal slurmd 6
    if ! within 40 is_parked slurmd; then
        # It waits for a prolog or a health check, which may be waiting for a command.
        for path in $gated; do ln -f "${path%/*}/$old/${path##*/}" "$path"; done
        flock -u 5
        within 12000 is_parked slurmd || fail "slurmd has not answered a reload for ten minutes"
        hold_commands
    fi
}

has_outcome() {
    read -r successor <"$stage/$1.successor"
    [ "$(main_pid "$1")" = "$successor" ] || [ ! -d "/proc/$successor" ]
}

controller_answers() {
    ! systemctl is-active --quiet slurmctld || timeout 30 scontrol show partition >/dev/null 2>&1
}

await_successor() {
    if [ "$hands_over" = yes ]; then
        within 24000 has_outcome "$1" && [ -d "/proc/$successor" ] || return 1
    fi
    [ "$1" != slurmctld ] || within 600 controller_answers || return 1
    systemctl is-active --quiet "$1"
}

# Slurm replaces each file of its state with a new one, so a link is as good as a copy.
link_state() {
    # shellcheck disable=SC2016
    as_slurm sh -ec 'cd "$1"; rm -rf "$2"; mkdir "$2"
        find . -maxdepth 1 -type f ! -name clustername -exec ln -t "$2" {} +
        cp clustername "$2"' sh "$state" $before
}

save_state() {
    as_slurm test -d "$state/$before" || return 0
    # shellcheck disable=SC2016
    (umask 077 && as_slurm sh -c 'cd "$1" && tar -cf - --ignore-failed-read \
        $(find . -mindepth 1 -maxdepth 1 -type d ! -name lost+found ! -name "$2") -C "$2" .' sh "$state" $before \
        >"$backups/state.tar") || [ $? = 1 ]
    sync "$backups"/*
    as_slurm rm -rf "${state:?}/$before"
}

save_files() (
    umask 077
    mkdir -p "$backups"
    echo 1 >"$backups/format"
    tar -C /etc -cf "$backups/etc-slurm.tar" slurm
    if [ -n "$state" ] && now=$(queue 2>/dev/null); then echo "$now" >"$backups/queue"; fi
)

# Slurm loads only a plugin that was built for its release.
offer_pyxis() {
    [ -e $pyxis ] || return 0
    release=$(echo "$version" | cut -d . -f 1,2)
    sed "s,^\(required /usr/local/lib/slurmforge/pyxis-.*-slurm-\).*[.]so\$,\1$release.so," $pyxis >"$stage/pyxis.conf"
    plugin=$(sed -n 's,^required \(/usr/local/lib/slurmforge/.*\),\1,p' "$stage/pyxis.conf")
    if [ -z "$plugin" ] || [ -e "$plugin" ]; then
        offer "$stage/pyxis.conf" $pyxis
    elif systemctl is-active --quiet slurmd; then
        fail "$plugin has not been built"
    fi
}

offer_srun_gate() {
    [ "$holds_srun" = yes ] && may_hold_srun || return 0
    add_srun_keeper
    offer "$stage/root/usr/bin/srun" "$real_srun"
    echo "#!$keepers/await-nodes" >"/usr/bin/$new/srun"
}

has_registered() {
    scontrol show node "$1" | grep -q "Version=$(echo "$version" | cut -d . -f 1,2)"
}

# Arguments: the node, and its partitions with commas between them. A node that is full runs none.
try_job() {
    within 200 has_registered "$1" || fail "the new slurmd has not registered with the controller"
    srun=srun
    [ ! -e "$real_srun" ] || srun=$real_srun
    said=$(timeout 120 "$srun" --job-name=slurmforge-check --nodelist="$1" --partition="$2" --mem=64 --time=1 \
        --immediate=2 --chdir=/ true 2>&1) && return
    case $said in *"Unable to allocate resources"*) ;; *) fail "a job fails on the new Slurm: $said" ;; esac
}

# Whether a new controller has saved the state, which the old one cannot read then.
has_new_state() {
    [ -n "$state" ] && [ -e "$stage/placed" ] && [ "$(main_pid slurmctld)" != "$(cat "$stage/slurmctld.pid" 2>/dev/null)" ] &&
        ! as_slurm test "$state/job_state" -ef "$state/$before/job_state"
}

go_back() {
    if has_new_state || [ -n "${has_new_controller-}" ]; then
        [ -z "$state" ] || save_state
        return
    fi
    put_back
    rm -f "$stage/placed" "$unfinished"
    exec 5>&- 6>&- 7>&-
    for daemon in $daemons; do
        if [ "$(main_pid "$daemon")" != "$(cat "$stage/$daemon.pid" 2>/dev/null || main_pid "$daemon")" ]; then
            systemctl restart "$daemon" || true
        fi
    done
    [ -z "$state" ] || as_slurm rm -rf "${state:?}/$before"
    let_jobs_on
    sleep 1
    tidy_up
    outdate_stage
    echo "The host is on its old Slurm again." >&2
}

# Their slurmstepd stays, so the next release must wait for them.
note_survivors() {
    case $daemons in *slurmd*) ;; *) return 0 ;; esac
    [ "$changes_release" = no ] ||
        pgrep -a slurmstepd | sed -n 's/.*\[\([0-9]*\)[.].*/\1/p' >/run/slurmforge-survivors
}

# slurmd stands still before slurmctld does. A controller that left a launch unanswered there would
# have the job requeued and held.
keep_jobs_off() {
    [ "$daemons" = " slurmd slurmctld" ] || return 0
    scontrol create reservation ReservationName=slurmforge-switch "Nodes=$(scontrol show aliases | tr " " ,)" Users=root \
        StartTime=now Duration=10 Flags=MAINT,IGNORE_JOBS >/dev/null || true
}

let_jobs_on() {
    [ "$daemons" != " slurmd slurmctld" ] || timeout 30 scontrol delete ReservationName=slurmforge-switch || true
}

halt_daemons() {
    for daemon in $daemons; do
        if [ "$hands_over" != yes ]; then
            main_pid "$daemon" >"$stage/$daemon.pid"
            systemctl stop "$daemon"
        elif [ "$daemon" = slurmd ]; then
            park_slurmd
        fi
        # Before the controller, whose silence everyone notices.
        [ "$daemon" != slurmd ] || sleep 0.5
    done
    [ -n "$daemons" ] || sleep 0.5
    within 20 is_settled || true
    keep_late_plugins
    case $hands_over:$daemons in yes:*slurmctld*)
        signal slurmctld 7
        within 12000 is_parked slurmctld || fail "slurmctld has not answered a reload for ten minutes"
        ;;
    esac
}

change_files() {
    put_back
    tidy_up
    rm -f "$stage"/*.pid "$stage/hidden"
    daemons=
    for daemon in slurmd slurmctld; do
        if systemctl is-active --quiet $daemon; then daemons="$daemons $daemon"; fi
    done
    trap go_back EXIT
    trap 'exit 1' TERM
    offer_staged_files
    offer_pyxis
    gated=$(commands)
    offer_srun_gate
    add_gatekeeper
    [ -z "$backups" ] || save_files
    sync -f /usr

    keep_jobs_off
    hold_commands
    halt_daemons
    [ -z "$state" ] || link_state
    : >"$unfinished"
    : >"$stage/placed"
    note_survivors
    place
    exec 5>&- 6>&- 7>&-
    # shellcheck disable=SC2086 # one word for each
    [ "$hands_over" = yes ] || [ -z "$daemons" ] || systemctl start $daemons || true

    for daemon in slurmctld slurmd; do
        case "$daemons " in *" $daemon "*) ;; *) continue ;; esac
        await_successor $daemon || fail "the new $daemon did not start
$(journalctl --quiet --output=cat --unit=$daemon --since="@$began" | grep -E 'fatal:|error:' | tail -n 4)"
        [ $daemon != slurmctld ] || has_new_controller=yes
    done
    let_jobs_on
    [ $# = 0 ] || try_job "$@"
    trap - EXIT
}

# For a switch that was cut short between its files and its daemons.
restart_old_daemons() {
    for daemon in slurmctld slurmd; do
        pid=$(main_pid $daemon)
        if [ "$pid" = 0 ] || cmp -s "/proc/$pid/exe" /usr/sbin/$daemon; then continue; fi
        systemctl stop $daemon
        [ $daemon != slurmctld ] || [ -z "$state" ] || link_state
        # It may lack a plugin that the roles are yet to build.
        systemctl start $daemon || true
    done
}

# The new slurmdbd has run from the stage so far.
restart_slurmdbd() {
    [ -e "$dbd_on_stage" ] || return 0
    rm "$dbd_on_stage"
    systemctl daemon-reload
    systemctl try-restart slurmdbd
    await_slurmdbd
}

# Arguments: the host's version, and as yes or no whether its daemons can hand over, its srun loads a
# plugin late, the release changes, and the new srun is to wait for the nodes. Then Slurm's user, the
# folder of the backups or "", the state folder or "", and for a canary the arguments of try_job.
switch() {
    from=$1 hands_over=$2 loads_late=$3 changes_release=$4 holds_srun=$5 slurm_user=$6 backups=$7 state=$8
    shift 8
    began=$(date +%s) exact=$(sed 's/^.*://; s/-.*//' "$stage/version")
    if [ -e "$stage/placed" ]; then
        [ ! -e "$stage/folders" ] || place
        restart_old_daemons
    else
        install_needs
        change_files "$@"
    fi
    [ -z "$state" ] || save_state
    if [ -e "$real_srun" ]; then divert_srun; fi
    # shellcheck disable=SC2046 # one word for each option
    install_slurm $(sparing_hidden_names)
    give_names_back_later
    tidy_up
    restart_slurmdbd
    rm -f "$unfinished"
}
