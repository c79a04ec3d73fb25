# shellcheck shell=sh
# stage.sh [FOLDER]: creates a folder that only this user can enter, and prints its absolute path.

folder=${1:-${TMPDIR:-/var/tmp}}
if [ ! -d "$folder" ]; then
    echo "the folder $folder does not exist" >&2
    exit 1
fi
if [ ! -w "$folder" ]; then
    echo "the folder $folder is not writable" >&2
    exit 1
fi
case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
exec mktemp -d "${folder%/}/.slurmforge-XXXXXXXX"
