# shellcheck shell=sh
# archive.sh VERB ARCHIVE DEST KEEP_NEWER TAR_COUNT ARGUMENTS...: the first TAR_COUNT arguments
# are for tar, and the rest follow a zip file's name.
# `survey` prints the archive's entries, a NUL, and how DEST differs, in tar's words.
# `extract` unpacks it.

verb=$1 archive=$2 dest=$3 keep_newer=$4 count=$5
shift 5
case $archive in /*) ;; *) archive=$PWD/$archive ;; esac
cd -- "$dest" || exit

fail() {
    echo "$1" >&2
    exit 1
}

# The content of the entries on stdin as they are here, in the form that `unzip -p` gives.
unpacked() {
    while IFS= read -r name; do
        if [ -L "$name" ]; then
            printf '%s' "$(readlink -- "$name")"
        elif [ -f "$name" ]; then
            cat -- "$name"
        elif [ ! -d "$name" ]; then
            echo "missing $name"
        fi
    done
}

sum() {
    if command -v sha1sum >/dev/null; then sha1sum; else shasum; fi
}

if [ "$(head -c 2 "$archive")" = PK ] && ! tar -tf "$archive" >/dev/null 2>&1; then
    command -v unzip >/dev/null || fail "the host has no unzip: install it first"
    shift "$count"
    export LC_ALL=C.UTF-8
    if [ "$verb" = extract ]; then exec unzip -q -o ${keep_newer:+-u} "$archive" "$@"; fi
    names=$(unzip -Z -1 "$archive" "$@") || exit
    printf '%s\n\0' "$names"
    if [ "$(printf '%s\n' "$names" | unpacked | sum)" != "$(unzip -p "$archive" "$@" | sum)" ]; then
        echo "zip: Contents differ"
    fi
    exit 0
fi

for argument; do
    shift
    if [ "$count" -gt 0 ]; then set -- "$@" "$argument"; fi
    count=$((count - 1))
done
tar=$(command -v gtar || command -v tar) || fail "the host has no tar: install it first"
case $("$tar" --version 2>&1) in
    *GNU*) ;;
    *) fail "the host's tar is not GNU tar, which is needed to compare an archive" ;;
esac
if [ "$verb" = extract ]; then
    exec "$tar" --extract ${keep_newer:+--keep-newer-files} -f "$archive" "$@"
fi
"$tar" --list --show-transformed-names --quoting-style=literal -f "$archive" "$@" || exit
printf '\0'
"$tar" --diff --quoting-style=literal -f "$archive" "$@" 2>&1
exit 0
