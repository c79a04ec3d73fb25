# shellcheck shell=sh
# hostname.sh NAME: a minimal RHEL has no `hostname`, and a minimal Debian no D-Bus for hostnamectl.

if command -v hostname >/dev/null; then exec hostname "$1"; fi
exec hostnamectl --static --transient set-hostname "$1"
