# shellcheck shell=sh
# Describes the paths in "$@" with one process, and two more for each symbolic link.
# The sections and their fields end in NUL.

describe() {
    if [ -d /System/Library ]; then
        stat -f '%Xp/%u/%g/%Su/%Sg/%z/%a/%m/%c/%i/%d/%l/%b/%k/%N' "$@"
    else
        stat -c '%f/%u/%g/%U/%G/%s/%X/%Y/%Z/%i/%d/%h/%b/%o/%n' "$@"
    fi
    printf '\0'
}

describe -- "$@"
for path; do
    if [ -r "$path" ]; then printf r; fi
    if [ -w "$path" ]; then printf w; fi
    if [ -x "$path" ]; then printf x; fi
    printf '\0'
    if [ -L "$path" ]; then
        readlink -- "$path"
        printf '\0'
        readlink -f -- "$path"
        printf '\0'
    else
        printf '\0\0'
    fi
done

for path; do
    shift
    if [ -L "$path" ] && [ -e "$path" ]; then set -- "$@" "$path"; fi
done
if [ $# -gt 0 ]; then describe -L -- "$@"; fi
