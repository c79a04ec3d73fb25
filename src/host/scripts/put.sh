# shellcheck shell=sh
# Replaces a file atomically with stdin, or with the file $source. What is left of "$@" is a
# command that must accept the new file. An empty argument is one that is not given.

path=$1 stage=$2 new=$3 source=$4 checksum=$5 old_checksum=$6
owner=$7 group=$8 mode=$9 backup=${10} in_place=${11}
shift 11

fail() {
    echo "$1" >&2
    exit "${2:-1}"
}

sum() {
    if command -v sha1sum >/dev/null; then sha1sum <"$1"; else shasum <"$1"; fi
}

# Only this user can enter the stage, so nobody can open the file before its mode is set.
if ! mkdir -m 700 -- "$stage" 2>/dev/null; then
    [ -d "${stage%/*}/" ] || fail "its folder does not exist"
    [ -w "${stage%/*}/" ] || fail "its folder is not writable"
    mkdir -m 700 -- "$stage" || exit 1
fi
trap 'rm -rf -- "$stage"' EXIT
trap 'exit 1' HUP INT TERM

cat -- "${source:--}" >"$new" || exit 1
case $(sum "$new") in
    "$checksum"*) ;;
    *) fail "the content was cut short, or changed while it was being copied" ;;
esac
dd if=/dev/null of="$new" conv=notrunc,fsync 2>/dev/null ||
    [ -d /System/Library ] || fail "the content could not be flushed to disk"

[ ! -d "$path" ] || fail "it is a folder"
if [ -f "$path" ] && [ ! -L "$path" ]; then
    before=$(stat -c '%u:%g %a' -- "$path" 2>/dev/null || stat -f '%u:%g %Mp%Lp' -- "$path") || exit 1
    # Access lists and other extended attributes, where cp knows them.
    cp --attributes-only --preserve=mode,xattr -- "$path" "$new" 2>/dev/null
    # Only root may give a file away.
    if [ -z "$owner" ] || [ -z "$group" ]; then chown -- "${before% *}" "$new" 2>/dev/null; fi
    mode=${mode:-${before#* }}
fi
if [ -n "$owner$group" ]; then chown -- "$owner${group:+:}$group" "$new" || exit 1; fi
if [ -n "$mode" ]; then chmod -- "$mode" "$new" || exit 1; fi
if [ -e /sys/fs/selinux/enforce ]; then
    chcon --reference="$path" -- "$new" || chcon -- "$(matchpathcon -n "$path")" "$new"
fi 2>/dev/null

if [ $# -gt 0 ]; then "$@" </dev/null >&2 || fail "exit code $?" 4; fi

case $old_checksum in
    '') ;;
    absent) [ ! -e "$path" ] || exit 3 ;;
    *) case $(sum "$path") in "$old_checksum"*) ;; *) exit 3 ;; esac ;;
esac
if [ -n "$backup" ]; then (umask 077 && cp -p -- "$path" "$backup") || exit 1; fi
mv -f -- "$new" "$path" && exit 0

# A bind mount cannot be replaced.
[ -n "$in_place" ] || exit 1
if [ -n "$owner$group" ]; then chown -- "$owner${group:+:}$group" "$path" || exit 1; fi
if [ -n "$mode" ]; then chmod -- "$mode" "$path" || exit 1; fi
cat -- "$new" >"$path" || exit 1
