# shellcheck shell=sh
# context.sh PATH: its SELinux context, a NUL, and the policy's default. Nothing without SELinux.

[ -e /sys/fs/selinux/enforce ] || exit 0
stat -c %C -- "$1"
printf '\0'
matchpathcon -n "$1"
