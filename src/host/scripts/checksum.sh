# shellcheck shell=sh
# Prints the SHA-1 of the regular files among "$@", with one process.

for path; do
    shift
    if [ -f "$path" ]; then set -- "$@" "$path"; fi
done
[ $# -gt 0 ] || exit 0
if command -v sha1sum >/dev/null; then exec sha1sum -- "$@"; fi
exec shasum -- "$@"
