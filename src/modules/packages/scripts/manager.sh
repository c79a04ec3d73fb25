# shellcheck shell=sh
# Prints the name of the host's own package manager. It starts no process.

if [ -e /etc/debian_version ]; then
    echo apt
elif command -v dnf >/dev/null || command -v dnf5 >/dev/null || command -v yum >/dev/null; then
    echo dnf
fi
