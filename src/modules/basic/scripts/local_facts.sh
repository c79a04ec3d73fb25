# shellcheck shell=sh
# local_facts.sh list FOLDER: names its .fact files.
# local_facts.sh read FILE: runs it if it is executable, and prints it if not.

if [ "$1" = list ]; then
    for file in "$2"/*.fact; do
        if [ -f "$file" ]; then printf '%s\0' "$file"; fi
    done
elif [ -x "$2" ]; then
    exec "$2"
else
    exec cat -- "$2"
fi
