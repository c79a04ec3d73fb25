# shellcheck shell=sh
# list.sh FOLDER LINKS DEPTH: prints the time, and then the folder's entries, each with a NUL.
# Exits with 3 if there is no such folder.

[ -d "$1" ] || exit 3
cd -- "$1" || exit 2
date +%s
printf '\0'
exec find "$2" . -mindepth 1 ${3:+-maxdepth "$3"} -print0
