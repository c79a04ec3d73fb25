#!/bin/sh
# A stand-in for NVIDIA's kernel module, which runs once in a boot and fills /proc/driver.
set -eu
version=@VERSION@

grep -qs '^blacklist nouveau' /etc/modprobe.d/*.conf || {
    echo "nouveau has the GPUs" >&2
    exit 1
}
mkdir -p /proc/driver/nvidia
echo "NVRM version: NVIDIA UNIX @KIND@ for $(uname -m)  $version  Stand-in Build" \
    >/proc/driver/nvidia/version
if [ -e /var/lib/testbed/nvswitch ]; then
    mkdir -p /proc/driver/nvidia-nvswitch/devices/0000:c0:00.0
fi

# This branch exists to fail: it loses the last GPU.
if [ "${version%%.*}" = 999 ]; then
    set -- /proc/driver/nvidia/gpus/*
    shift $(($# - 1))
    rm -r "/dev/nvidia$(sed -n 's/^Device Minor:[^0-9]*//p' "$1/information")" "$1"
fi
