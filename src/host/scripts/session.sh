# shellcheck shell=sh
# The functions that requests call. Each request is one { ...; } group on this shell's input, so
# one that is cut short is a syntax error and never runs. Each reply ends, on stdout and on stderr,
# with a random boundary: unlike a length, it costs no process to compute.

sf_start() {
    sf_boundary=$1
    sf_limit=$2
    sf_now=0
    sf_setsid=
    if command -v setsid >/dev/null; then sf_setsid=setsid; fi
    # sudo keeps the folder of the login, which the new user may not be allowed into.
    [ -x . ] || cd / || exit
    sf_note_time
    sf_end 0
}

sf_end() {
    printf '\036%s%s\n' "$sf_boundary" "$1"
    printf '\036%s\n' "$sf_boundary" >&2
}

# Sets sf_now. It stays 0 where there is no /proc, as on a Mac that runs a local task.
sf_note_time() {
    [ ! -r /proc/uptime ] || IFS=. read -r sf_now _ </proc/uptime
}

# sf_if_prompt SECONDS: calls sf_action, unless the last reply is older than that.
sf_if_prompt() {
    sf_replied=$sf_now
    sf_note_time
    if [ $((sf_now - sf_replied)) -lt "$1" ]; then sf_action; else sf_end late; fi
}

# sf_look CODE: one process, for scripts that change nothing and leave nothing running.
sf_look() {
    (eval "$1") </dev/null
    sf_end $?
    sf_note_time
}

# sf_run CODE SECONDS: for everything else. The output goes to files without a name, so the command
# outlives a lost connection, and a daemon that it leaves behind holds nothing of the session's.
sf_run() (
    for sf_parent in "${TMPDIR:-/tmp}" /var/tmp /dev/shm "$HOME"; do
        sf_folder=$(mktemp -d "$sf_parent/slurmforge.XXXXXXXX") || continue
        echo room >"$sf_folder/test" && break
        rm -rf "$sf_folder"
        sf_folder=
    done 2>/dev/null
    [ -n "$sf_folder" ] || exit
    exec 4>>"$sf_folder/out" 6>>"$sf_folder/err" 8>>"$sf_folder/pid"
    exec 5<"$sf_folder/out" 7<"$sf_folder/err" 9<"$sf_folder/pid"
    rm -rf "$sf_folder"

    sf_watch "$2" </dev/null >/dev/null 2>&1 &
    sf_watcher=$!
    # The code travels in the environment, which other users cannot read as they can a command line.
    # shellcheck disable=SC2016
    (SF_CODE=$1 exec $sf_setsid sh -c 'echo $$ >&8; exec 8>&-; eval "unset SF_CODE; $SF_CODE"' \
        slurmforge >&4 2>&6 3>&- 4>&- 5<&- 6>&- 7<&- 9<&-)
    sf_status=$?
    kill "$sf_watcher"
    wait "$sf_watcher"
    case $? in
        100) sf_status=timeout ;;
        101) sf_status=flood ;;
    esac
    if [ "$sf_status" != flood ]; then
        sf_is_empty 5 || head -c "$sf_limit" <&5
        sf_is_empty 7 || head -c "$sf_limit" <&7 >&3
    fi
    sf_end "$sf_status" 2>&3
) 3>&2 2>/dev/null

# sf_is_empty DESCRIPTOR: false where there is no /proc to tell.
sf_is_empty() {
    [ -f "/proc/self/fd/$1" ] && [ ! -s "/proc/self/fd/$1" ]
}

# sf_watch SECONDS: ends the command and its children if it overstays or floods its output.
sf_watch() {
    exec 3>&-
    sf_waited=0
    while sleep 1; do
        sf_waited=$((sf_waited + 1))
        [ -n "${sf_pid-}" ] || read -r sf_pid <&9 || continue
        [ -d "/proc/$sf_pid" ] || kill -0 "$sf_pid" || return 0
        if [ "$1" -gt 0 ] && [ "$sf_waited" -ge "$1" ]; then
            sf_verdict=100
        elif [ -n "$(find -L /dev/fd/5 /dev/fd/7 -size +"$sf_limit"c)" ]; then
            sf_verdict=101
        else
            continue
        fi
        trap '' TERM
        kill -TERM "-$sf_pid" || kill -TERM "$sf_pid"
        sleep 1
        kill -KILL "-$sf_pid" || kill -KILL "$sf_pid"
        return "$sf_verdict"
    done
}

# sf_stream BYTES CODE: takes the command's input raw. The sender waits for the first reply, since
# a shell reads ahead. No byte of it may be left over, or this shell would take it for a request.
sf_stream() {
    sf_end 0
    { head -c "$1" || kill -KILL $$; } | {
        sf_run "$2" 0 || sf_end unstarted
        cat >/dev/null || kill -KILL $$
    }
    sf_end 0
}
