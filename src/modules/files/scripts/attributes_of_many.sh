# shellcheck shell=sh
# attributes_of_many.sh OWNER MODE: for the paths on stdin, one a line. An empty OWNER or MODE is
# left as it is.

paths=$(cat)

each() {
    printf '%s\n' "$paths" | tr '\n' '\0' | xargs -0 "$@"
}

if [ -n "$1" ]; then each chown -h -- "$1" || exit; fi
if [ -n "$2" ]; then each chmod -- "$2"; fi
