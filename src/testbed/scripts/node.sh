#!/bin/sh
# Runs in a node. Every step can be repeated.
# Arguments: a function below and its arguments.
set -eu

record=/var/lib/testbed/record.json

await_boot() {
    tries=0
    until [ -S /run/systemd/private ]; do
        tries=$((tries + 1))
        [ "$tries" -lt 1200 ] || { echo "systemd did not start" >&2 && exit 1; }
        sleep 0.1
    done
    # The first job to wait for is queued a moment after the socket appears.
    while [ "$(systemctl is-system-running)" = initializing ]; do
        sleep 0.1
    done
    # Not the whole boot: a daemon that the user installed may never come up.
    systemctl start systemd-user-sessions.service ssh.service
}

# Lets a client in. Prints the host key, then the testbed's record if the node has one.
# Arguments: PUBLIC_KEY
admit() {
    keys=/etc/ssh/testbed_authorized_keys
    grep -qsxF "$1" "$keys" || echo "$1" >>"$keys"
    cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub
    [ ! -e "$record" ] || cat "$record"
}

# Replaces the testbed's block of /etc/hosts with stdin, where it stands.
write_hosts() {
    block=$(cat) awk -v begin='# BEGIN slurmforge testbed' -v end='# END slurmforge testbed' '
        function put() { if (!done++) print begin "\n" ENVIRON["block"] "\n" end }
        $0 == begin { inside = 1; put() }
        !inside { print }
        $0 == end { inside = 0 }
        END { put() }
    ' /etc/hosts >/etc/hosts.testbed
    if cmp -s /etc/hosts.testbed /etc/hosts; then
        rm /etc/hosts.testbed
    else
        mv /etc/hosts.testbed /etc/hosts
    fi
}

# Arguments: FOLDER...
offer_shelves() {
    sources=$(printf 'deb [trusted=yes] file:%s ./\n' "$@")
    fetched=/var/lib/testbed/fetched
    if [ "$sources" != "$(cat "$fetched" 2>/dev/null)" ]; then
        echo "$sources" >/etc/apt/sources.list.d/testbed.list
        apt-get -qq update
        echo "$sources" >"$fetched"
    fi
}

# Brings the node up to date, then admits the client.
# Arguments: PUBLIC_KEY ROUTER PYTHON FOLDER...
# Stdin: the record on one line, then the lines for /etc/hosts.
prepare() {
    key=$1 router=$2 python=$3
    shift 3
    # This script outlives an `up` that is killed, and the next one must wait for it.
    exec 9>/run/lock/testbed-prepare
    flock 9
    await_boot
    # It is lost when the node is cut from the network.
    ip route replace default via "$router"
    IFS= read -r line
    write_hosts
    offer_shelves "$@" >&2
    if "$python" && [ ! -d /usr/lib/python3/dist-packages/apt ]; then
        DEBIAN_FRONTEND=noninteractive apt-get -qqy install python3 python3-apt >&2
    fi
    printf '%s\n' "$line" >"$record.new"
    mv "$record.new" "$record"
    admit "$key"
}

umask 022
"$@"
