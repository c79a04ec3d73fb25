# shellcheck shell=sh
# Prints every installed package. Checking their signatures would take most of the time.

command -v rpm >/dev/null || {
    echo "the host has no rpm" >&2
    exit 2
}
exec rpm -qa --nodigest --nosignature --qf '%{NAME} %{EPOCHNUM} %{VERSION} %{RELEASE} %{ARCH}\n' "$@"
