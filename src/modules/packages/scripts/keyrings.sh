# shellcheck shell=sh
# keyrings.sh [KEYRING]: prints the sizes and names of apt's keyrings, a NUL, and their contents.

[ $# -gt 0 ] || set -- /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d/*.gpg /etc/apt/trusted.gpg.d/*.asc
for file; do
    shift
    if [ -f "$file" ]; then set -- "$@" "$file"; fi
done
[ $# -gt 0 ] || exit 0
stat -L -c '%s %n' -- "$@" && printf '\0' && cat -- "$@"
