# shellcheck shell=sh
# home.sh USER HOME SKELETON: gives an existing user a home, as useradd would have.

set -e
mode=
mask=022
if [ -r /etc/login.defs ]; then
    while read -r key value _; do
        case $key in
            HOME_MODE) mode=$value ;;
            UMASK) mask=$value ;;
        esac
    done </etc/login.defs
fi

(umask 022 && mkdir -p -- "$(dirname -- "$2")")
# A host that shares the file system may get there first.
if ! mkdir -m 700 -- "$2"; then
    [ -d "$2" ]
    exit
fi
if [ -d "$3" ]; then cp -RP --preserve=mode -- "$3/." "$2"; fi
chmod -- "${mode:-$(printf %o $((0777 & ~0$mask)))}" "$2"
chown -hR -- "$1:" "$2"
if command -v restorecon >/dev/null; then restorecon -R "$2"; fi
