# shellcheck shell=sh
# glob.sh PATTERN: succeeds if a path matches.

IFS=
for path in $1; do
    if [ -e "$path" ] || [ -L "$path" ]; then exit 0; fi
done
exit 1
