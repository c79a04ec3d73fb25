#!/bin/sh
# Managed by slurmforge. Splits the GPUs as the layout says, and links each instance's devices under
# the names that gres.conf has. It exits with 3 if a GPU is busy, or changes its mode only at a boot.
set -u
layout=/etc/slurmforge/mig-layout applied=/run/slurmforge/mig-layout links=/dev/nvidia-mig

fail() {
    echo "$2" >&2
    exit "$1"
}

# Sets $bus. nvidia-smi counts GPUs in another order than their device files do.
find_gpu() {
    bus=$(grep -l "^Device Minor:[^0-9]*$1\$" /proc/driver/nvidia/gpus/*/information) ||
        fail 1 "there is no GPU $1"
    bus=${bus%/*} bus=${bus##*/}
}

mode() {
    nvidia-smi -i "$bus" --query-gpu=mig.mode.current --format=csv,noheader
}

# Leaves the GPU without instances, in the mode that its profiles need. Arguments: GPU PROFILES
prepare() {
    if [ "$(mode)" = Enabled ]; then
        for kind in -dci -dgi; do
            # 6 says that there are none.
            answer=$(nvidia-smi mig -i "$bus" "$kind" 2>&1) || [ $? = 6 ] || is_pending=true
        done
        [ -z "$2" ] || return 0
        flag=0 wanted=Disabled
    else
        [ -n "$2" ] || return 0
        flag=1 wanted=Enabled
    fi
    answer=$(nvidia-smi -i "$bus" -mig "$flag" 2>&1)
    [ "$(mode)" != '[N/A]' ] || fail 1 "GPU $1 does not support MIG"
    [ "$(mode)" = "$wanted" ] || is_pending=true
}

# Arguments: the folder of a capability, and the link's name.
link() {
    minor=$(sed -n 's/^DeviceFileMinor: //p' "$1/access")
    nvidia-modprobe -f "$1/access" || fail 1 "cannot make the device of $1"
    ln -s "/dev/nvidia-caps/nvidia-cap$minor" "$links/$2"
}

# Arguments: GPU PROFILES
split() {
    index=0
    for profile in $2; do
        answer=$(nvidia-smi mig -i "$bus" -cgi "$profile" -C 2>&1) ||
            fail 1 "cannot make $profile on GPU $1: $answer"
        id=$(echo "$answer" | sed -n 's/^Successfully created GPU instance ID *\([0-9]*\) .*/\1/p')
        instance=/proc/driver/nvidia/capabilities/gpu$1/mig/gi$id
        name=gpu$1-$(echo "$profile" | tr + _)
        link "$instance" "$name-gi$index"
        link "$instance/ci0" "$name-ci$index"
        index=$((index + 1))
    done
}

each_gpu() {
    while read -r gpu profiles <&3; do
        [ "$gpu" != '#' ] || continue
        find_gpu "$gpu"
        "$1" "$gpu" "$profiles"
    done 3<"$layout"
}

mkdir -p /run/slurmforge && exec 9>"$applied.lock" && flock 9 || exit 1
# Jobs may be using the instances, so a second run in one boot changes nothing.
[ "$(cat "$layout")" != "$(cat "$applied" 2>/dev/null)" ] || exit 0

answer=$(nvidia-smi -L 2>&1) || fail 1 "$answer"
rm -rf "$applied" "$links"
is_pending=false
each_gpu prepare
if "$is_pending"; then fail 3 "a GPU is in use, or needs a reboot to change its MIG mode: $answer"; fi
mkdir -m 755 "$links"
each_gpu split
cp "$layout" "$applied"
echo "the GPUs follow $layout"
