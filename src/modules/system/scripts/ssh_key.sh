# shellcheck shell=sh
# ssh_key.sh USER PATH OPTION...: makes a key pair. The passphrase is on stdin, twice.

set -e
user=$1 path=$2
shift 2
# With any of these, ssh-keygen would not read stdin.
unset DISPLAY WAYLAND_DISPLAY SSH_ASKPASS_REQUIRE

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ssh-keygen -q -f "$work/key" -C "$user@$(uname -n)" "$@" >/dev/null

folder=$(dirname -- "$path")
[ -d "$folder" ] || install -d -m 700 -o "$user" -g "$(id -g -- "$user")" -- "$folder"
install -T -m 600 -o "$user" -g "$(id -g -- "$user")" -- "$work/key" "$path"
install -T -m 644 -o "$user" -g "$(id -g -- "$user")" -- "$work/key.pub" "$path.pub"
