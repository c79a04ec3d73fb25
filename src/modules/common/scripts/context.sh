# shellcheck shell=sh
# context.sh PATH [tree]: its SELinux context, or each one in the tree, a NUL, and the policy's
# default. Nothing without SELinux.

[ -e /sys/fs/selinux/enforce ] || exit 0
if [ -n "${2-}" ]; then
    (cd -- "$1" && find . -exec stat -c %C {} +) | sort -u
else
    stat -c %C -- "$1"
fi
printf '\0'
matchpathcon -n "$1"
