# shellcheck shell=sh
# folder.sh OWNER MODE PATH: creates a folder, which is never more open than its mode.
# A host that shares the file system may get there first.

mkdir ${2:+-m "$2"} -- "$3" || [ -d "$3" ] || exit
if [ -n "$1" ] && ! chown -- "$1" "$3"; then
    rmdir -- "$3"
    exit 1
fi
if [ -n "$2" ]; then chmod -- "$2" "$3"; fi
