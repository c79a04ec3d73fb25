# shellcheck shell=sh
# sysctl.sh NAME=VALUE: some versions of sysctl exit with 0 after they have reported a refusal.

complaint=$(sysctl -q -w "$1" 2>&1) && [ -z "$complaint" ] && exit
printf '%s\n' "$complaint" >&2
exit 1
