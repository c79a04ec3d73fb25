# shellcheck shell=sh
# units.sh SCOPE UNIT...: prints each unit's properties, with an empty line between units.

scope=$1
shift
if [ "$scope" = --user ]; then export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-/run/user/$(id -u)}"; fi

if [ "$scope" != --global ] && all=$(systemctl "$scope" show -- "$@" 2>/dev/null); then
    printf '%s\n' "$all"
    exit
fi

# One of them is a template, or there is no manager to ask. The unit files can still be read.
for unit; do
    if [ "$scope" = --global ] || ! systemctl "$scope" show -- "$unit" 2>/dev/null; then
        state=$(systemctl "$scope" is-enabled -- "$unit" 2>/dev/null)
        case $state in
            '' | not-found) load=not-found ;;
            masked*) load=masked ;;
            *) load=loaded ;;
        esac
        printf 'Id=%s\nLoadState=%s\nUnitFileState=%s\n' "$unit" "$load" "$state"
    fi
    echo
done
