# shellcheck shell=sh
# virtualenv.sh UMASK PYTHON COMMAND...: makes a virtual environment. Where the command is
# `virtualenv` and the host has none, Python's own venv stands in.

if [ -n "$1" ]; then umask "$1" || exit; fi
python=$2
shift 2
if [ "$1" = virtualenv ] && ! command -v virtualenv >/dev/null; then
    shift
    exec "${python:-python3}" -m venv "$@"
fi
exec "$@" ${python:+"-p$python"}
