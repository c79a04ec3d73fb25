# shellcheck shell=sh
# tempfile.sh KIND FOLDER PREFIX SUFFIX: creates a file or a folder, and prints its path.
# Only GNU mktemp takes a suffix, so it just picks the name. Creating fails if that is taken.

set -eC
umask 077
folder=${2:-${TMPDIR:-/tmp}}
case $folder in /*) ;; *) folder=$PWD/$folder ;; esac
path=$(mktemp -u "${folder%/}/${3}XXXXXXXX")$4
if [ "$1" = folder ]; then mkdir -- "$path"; else : >"$path"; fi
printf '%s' "$path"
