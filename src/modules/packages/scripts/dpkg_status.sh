# shellcheck shell=sh
# dpkg_status.sh PATTERN...: a line for each package that matches, then apt's marks for them.

command -v dpkg-query >/dev/null || {
    echo "the host has no dpkg" >&2
    exit 2
}
# shellcheck disable=SC2016 # dpkg-query expands them.
dpkg-query -W -f '${Package}\t${Architecture}\t${Version}\t${Status}\n' -- "$@"
[ $? -le 1 ] || exit 2
for name; do
    shift
    set -- "$@" -e "Package: ${name%%:*}"
done
grep -sxF -A 2 "$@" /var/lib/apt/extended_states
exit 0
