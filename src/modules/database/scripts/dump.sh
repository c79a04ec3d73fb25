# shellcheck shell=sh
# dump.sh FILE COMPRESSOR ARGUMENT...: the file is replaced only by a complete dump.

target=$1
compressor=$2
shift 2
draft=$(mktemp "$target.XXXXXX") || exit
trap 'rm -f "$draft" "$draft.failed"' EXIT
trap 'exit 143' HUP INT TERM
{ connect mariadb-dump mysqldump "$@" || : >"$draft.failed"; } | "$compressor" >"$draft" || exit
[ ! -e "$draft.failed" ] && mv -f -- "$draft" "$target"
