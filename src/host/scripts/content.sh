# shellcheck shell=sh
# content.sh PATH BYTES: prints a regular file. Exits with 3 if there is none.

[ -e "$1" ] || exit 3
if [ ! -f "$1" ]; then
    echo "it is not a regular file" >&2
    exit 1
fi
exec head -c "$2" -- "$1"
