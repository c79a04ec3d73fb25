# shellcheck shell=sh
# attributes.sh OWNER MODE PATH: an empty OWNER or MODE is left as it is.

if [ -n "$1" ]; then chown -h -- "$1" "$3" || exit; fi
if [ -n "$2" ]; then chmod -- "$2" "$3"; fi
