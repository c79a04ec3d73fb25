#!/bin/sh
# A stand-in for nvidia-modprobe. `-f FILE` makes the device of a capability, as the real one does.
set -eu
[ "${1-}" = -f ] || exit 0
minor=$(sed -n 's/^DeviceFileMinor: //p' "$2")
mkdir -p /dev/nvidia-caps
[ -e "/dev/nvidia-caps/nvidia-cap$minor" ] || mknod -m 444 "/dev/nvidia-caps/nvidia-cap$minor" c 120 "$minor"
