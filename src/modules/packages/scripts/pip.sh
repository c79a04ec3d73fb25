# shellcheck shell=sh
# pip.sh PROGRAM UMASK ARGUMENT...: runs this pip, or else the host's own.

program=$1
if [ -n "$2" ]; then umask "$2" || exit; fi
shift 2
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PYTHONUTF8=1
if [ -n "$program" ]; then exec "$program" "$@"; fi
if command -v pip3 >/dev/null; then exec pip3 "$@"; fi
exec python3 -m pip "$@"
