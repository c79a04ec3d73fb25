# shellcheck shell=sh
# For each pair of a database and a name in "$@", prints its entry, if any, and a NUL.

while [ $# -gt 0 ]; do
    if command -v getent >/dev/null; then
        getent -- "$1" "$2"
    else
        while IFS=: read -r name rest; do
            if [ "$name" = "$2" ]; then printf '%s:%s' "$name" "$rest"; fi
        done <"/etc/$1"
    fi
    printf '\0'
    shift 2
done
