# shellcheck shell=sh
# digest.sh ALGORITHM PATH: prints a regular file's digest, and a space.

[ -f "$2" ] || exit 1
if command -v "${1}sum" >/dev/null; then exec "${1}sum" <"$2"; fi
exec openssl dgst "-$1" -r <"$2"
