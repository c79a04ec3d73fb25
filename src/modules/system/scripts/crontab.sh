# shellcheck shell=sh
# crontab.sh list|install|backup USER: `backup` keeps a copy, and then installs stdin too.

verb=$1
# Only root may name a user, even itself.
if [ -z "$2" ] || [ "$2" = "$(id -un)" ]; then set --; else set -- -u "$2"; fi

case $verb in
    list) exec crontab "$@" -l ;;
    backup)
        copy=$(mktemp "${TMPDIR:-/tmp}/crontab.XXXXXXXX") || exit
        crontab "$@" -l >"$copy" 2>/dev/null </dev/null
        printf '%s\n' "$copy"
        ;;
esac
exec crontab "$@" - >&2
