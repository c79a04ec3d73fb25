# shellcheck shell=sh
# link.sh OPTION TARGET PATH: makes a link with ln's OPTION, in the place of what is at PATH.

if [ -d "$3" ] && [ ! -L "$3" ]; then rmdir -- "$3" || exit; fi
if [ ! -e "$3" ] && [ ! -L "$3" ]; then exec ln "$1" -- "$2" "$3"; fi

new=$3.slurmforge-$$
ln "$1" -- "$2" "$new" || exit
# The option that keeps mv from moving into a linked folder.
if [ -d /System/Library ]; then replace=-fh; else replace=-fT; fi
if ! mv "$replace" -- "$new" "$3"; then
    rm -f -- "$new"
    exit 1
fi
