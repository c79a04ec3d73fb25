#!/bin/sh
# Managed by slurmforge. Exits with 0 if the GPUs are sound, and else prints the cause.
# A fault counts only if three looks in a row find one. With --drain, it then drains the node.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PATH LC_ALL=C
looks=3 pause=10 patience=60
node='' gpus=0 may_drain=false
# shellcheck source=/dev/null
. /etc/slurmforge/gpu-check

# The answer goes to a file: a process that hangs in the driver cannot be killed, and would keep a
# pipe open for ever.
ask() {
    (timeout -s KILL "$patience" nvidia-smi "$@" >"$answer" 2>&1 </dev/null; exit) 2>/dev/null
    case $? in
    0) return 0 ;;
    124 | 137) echo "nvidia-smi does not answer within $patience s" ;;
    *) grep -m 1 . "$answer" || echo "nvidia-smi fails" ;;
    esac
    return 1
}

query_fault() {
    ask --query-gpu=index,ecc.errors.uncorrected.volatile.total --format=csv,noheader,nounits || return
    awk -F ', ' -v expected="$gpus" '
        $1 !~ /^[0-9]+$/ { next }
        { found++ }
        fault { next }
        $2 + 0 > 0 { fault = "GPU " $1 " has " $2 " uncorrectable memory errors" }
        $2 ~ /reset|lost|Error/ { fault = "GPU " $1 " answers " $2 }
        END {
            if (found < expected) fault = "only " found + 0 " of " expected " GPUs are there"
            if (fault) { print fault; exit 1 }
        }' "$answer"
}

mig_fault() {
    expected=$(awk '$1 != "#" { count += NF - 1 } END { print count + 0 }' /etc/slurmforge/mig-layout 2>/dev/null)
    [ "${expected:-0}" -gt 0 ] || return 0
    ask -L || return
    found=$(grep -c '^ *MIG ' "$answer")
    [ "$found" -ge "$expected" ] || { echo "only $found of $expected MIG instances are there" && return 1; }
}

fabric_fault() {
    # It is installed but never runs on some machines without an NVSwitch.
    set -- /proc/driver/nvidia-nvswitch/devices/*
    [ -e "$1" ] || return 0
    manager=$(nv-fabricmanager --version 2>/dev/null | grep -Eo '[0-9]+(\.[0-9]+)+' | head -n 1)
    if [ -n "$manager" ] && ! grep -qF " $manager " /proc/driver/nvidia/version; then
        echo "Fabric Manager $manager does not match the driver"
    elif ! systemctl is-enabled --quiet nvidia-fabricmanager 2>/dev/null ||
        systemctl is-active --quiet nvidia-fabricmanager; then
        return 0
    else
        echo "Fabric Manager is not running"
    fi
    return 1
}

drain() {
    state=$(sinfo --all --noheader --Node --nodes="$node" --Format=StateComplete:0) || return
    # Whoever took the node out first keeps their reason.
    echo "$state" | grep -Eiq 'drain|down|fail' ||
        scontrol update "NodeName=$node" State=DRAIN "Reason=GPU check: $(echo "$1" | tr -d '"')"
}

[ "$gpus" -gt 0 ] || exit 0
[ "${1-}" != --drain ] || "$may_drain" || exit 0
answer=$(mktemp) || exit 0
trap 'rm -f "$answer"' EXIT

until fault=$(query_fault && mig_fault && fabric_fault); do
    looks=$((looks - 1))
    if [ "$looks" = 0 ]; then
        echo "$fault" >&2
        [ "${1-}" != --drain ] || drain "$fault"
        exit 1
    fi
    sleep "$pause"
done
