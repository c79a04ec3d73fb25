# shellcheck shell=sh
# Runs a command on a terminal of its own, which outlives this script.
#   start LINE FOLDER   starts it
#   talk FOLDER SEEN    types stdin, and waits up to a second for more than SEEN bytes of output.
#                       Prints the exit code if there is one, a NUL, and the new output
#   stop FOLDER         ends it

case $1 in
    start)
        if ! script --version >/dev/null 2>&1; then
            echo "the host has no \`script\` from util-linux: install it first" >&2
            exit 127
        fi
        mkfifo "$3/in" && : >"$3/out" || exit
        (
            export SF_LINE="$2" SF_SHELL="${SHELL:-/bin/sh}"
            # shellcheck disable=SC2016
            SHELL=/bin/sh script -qefc \
                'SHELL=$SF_SHELL; eval "unset SF_LINE SF_SHELL; $SF_LINE"' /dev/null \
                0<>"$3/in" >"$3/out" 2>&1 &
            terminal=$!
            echo "$terminal" >"$3/pid"
            # If nobody talks to it for a minute, the run has been cut off.
            (
                while sleep 60; do rm "$3/alive" || break; done
                [ -e "$3/code" ] || [ ! -d "$3" ] || kill "$terminal"
                rm -rf "$3"
            ) &
            watcher=$!
            wait "$terminal"
            echo $? >"$3/ended" && mv "$3/ended" "$3/code"
            kill "$watcher"
        ) </dev/null >/dev/null 2>&1 &
        ;;
    talk)
        : >"$2/alive"
        cat 1<>"$2/in"
        tries=20
        while [ ! -e "$2/code" ] && [ "$(wc -c <"$2/out")" -le "$3" ] && [ $tries -gt 0 ]; do
            sleep 0.05
            tries=$((tries - 1))
        done
        if [ -e "$2/code" ]; then cat "$2/code"; fi
        printf '\0'
        tail -c "+$(($3 + 1))" "$2/out"
        ;;
    stop)
        [ -e "$2/code" ] || kill "$(cat "$2/pid")"
        ;;
esac
