#!/bin/sh
# Managed by slurmforge. Prints the caller's own folder below $1, in which everyone may write.
# If another user got to that name first, the containers go to the caller's home.
user=$(id -u)
mkdir -m 700 "$1/$user" 2>/dev/null
if [ "$(stat -c '%u %a' "$1/$user")" = "$user 700" ]; then
    echo "$1/$user"
else
    echo "$HOME/.local/share/enroot"
fi
