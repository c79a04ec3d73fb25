# shellcheck shell=sh
# Writes or reads a small file in the controllers' state folder. It acts as Slurm's user, since
# an NFS server may not trust root.
# Arguments: "write" (the content is on stdin) or "take" (prints it and removes it), the path,
# and the user.
action=$1
# shellcheck disable=SC2016
case $action in
    write) runuser -u "$3" -- sh -c 'umask 022; cat >"$1.new" && sync "$1.new" && mv -f "$1.new" "$1"' sh "$2" ;;
    take) runuser -u "$3" -- sh -c 'ls "${1%/*}" >/dev/null; cat "$1" && rm -f "$1"' sh "$2" ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
