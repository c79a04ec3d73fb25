#!/bin/sh
# A node's first process: does what firmware and drivers would, then becomes systemd.
# Arguments: ROUTER GPUS
set -eu

router=$1 gpus=$2

# systemd and slurmd write here: one mount with cgroup v2, one for each controller with v1.
while read -r _ target type _; do
    case $type:$target in
    cgroup:* | cgroup2:*) mount -o remount,bind,rw "$target" ;;
    esac
done </proc/mounts

# The engine bind-mounts these, and a bind mount cannot be replaced by renaming.
for file in /etc/hostname /etc/hosts /etc/resolv.conf; do
    if mountpoint -q "$file"; then
        umount "$file"
    fi
done

if [ ! -e /var/lib/testbed ]; then
    uname -n >/etc/hostname
    printf '127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n' >/etc/hosts
    # There is no DNS server, and each query for one would stall for 20 seconds.
    : >/etc/resolv.conf
    sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
    # Podman has no daemon, so a node inherits its user's login id and limits, and may change neither.
    sed -i -E 's/required([[:space:]]+pam_(loginuid|limits)[.]so)/optional\1/' /etc/pam.d/*
    rm -f /etc/ssh/ssh_host_*
    ssh-keygen -q -t ed25519 -N '' -C '' -f /etc/ssh/ssh_host_ed25519_key
    # With the client library of MariaDB 11.8.9, a slurmdbd that has just created its database dies
    # of error 5027. The next start works.
    mkdir -p /etc/systemd/system/slurmdbd.service.d
    cat >/etc/systemd/system/slurmdbd.service.d/testbed.conf <<'END'
[Service]
ExecStopPost=-+sh -c 'journalctl --sync; journalctl _SYSTEMD_INVOCATION_ID=${INVOCATION_ID} | grep -q "failed: 5027" && systemctl start --no-block slurmdbd'
END
    mkdir /var/lib/testbed
fi

# Facts about the default interface need a default route. Nothing answers at this one.
ip route replace default via "$router" || echo "this node is cut from the network"

cat /proc/sys/kernel/random/uuid >/run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id

# Stand-in GPUs: device files with no driver behind them, and the driver's description of each.
# This also hides the GPUs of the machine itself.
mount -t tmpfs -o mode=755 testbed /proc/driver
minor=0
while [ "$minor" -lt "$gpus" ]; do
    mknod -m 666 "/dev/nvidia$minor" c 195 "$minor"
    bus=$(printf '0000:%02x:00.0' $((minor + 1)))
    mkdir -p "/proc/driver/nvidia/gpus/$bus"
    printf '%s: \t %s\n' Model 'Stand-in GPU' 'Bus Location' "$bus" 'Device Minor' "$minor" \
        >"/proc/driver/nvidia/gpus/$bus/information"
    minor=$((minor + 1))
done

exec /sbin/init
