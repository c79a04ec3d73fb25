# shellcheck shell=sh
# connect.sh HOST PORT [read]: opens a TCP connection, which POSIX sh cannot. With `read`, prints
# what arrives until the peer pauses.

# shellcheck disable=SC2016
exec bash -c '
    exec 3<>"/dev/tcp/$1/$2" || exit
    [ -n "$3" ] || exit 0
    while [ "$SECONDS" -lt 3 ] && IFS= read -r -t 1 line <&3; do printf "%s\n" "$line"; done
    printf %s "$line"
' bash "$@"
