# shellcheck shell=sh
# tree_summary.sh FOLDER: counts what is under it, by type, mode, owner and group.

case $1 in /*) folder=$1/ ;; *) folder=./$1/ ;; esac
if [ -d /System/Library ]; then set -- -f '%Xp/%u/%g/%Su/%Sg'; else set -- -c '%f/%u/%g/%U/%G'; fi
find "$folder" -mindepth 1 -exec stat "$@" {} + | sort | uniq -c
