# shellcheck shell=sh
# facts.sh [hardware] [network]: what `setup` reports, with as few processes as possible.
# Each section is a NUL, its name, a NUL and its text.

export LC_ALL=C
subsets=" $* "
wanted() { case $subsets in *" $1 "*) ;; *) return 1 ;; esac; }
section() { printf '\0%s\0' "$1"; }

set -- /etc/os-release /usr/lib/os-release /etc/debian_version /etc/redhat-release \
    /etc/lsb-release /etc/machine-id /etc/resolv.conf /etc/selinux/config /etc/ssh/ssh_host_*_key.pub \
    /proc/1/comm /proc/cmdline /proc/loadavg /proc/self/status /proc/sys/crypto/fips_enabled \
    /proc/sys/kernel/version /run/systemd/container /sys/fs/selinux/enforce /sys/fs/selinux/policyvers \
    /sys/hypervisor/type /sys/class/dmi/id/product_name /sys/class/dmi/id/sys_vendor
if wanted hardware; then
    set -- "$@" /proc/meminfo /proc/uptime /proc/mounts /sys/class/dmi/id/b*_* \
        /sys/class/dmi/id/chassis_* /sys/class/dmi/id/product_[suv]*
    for disk in /sys/block/*; do
        set -- "$@" "$disk/size" "$disk/removable" "$disk/device/model" "$disk/device/vendor" \
            "$disk/device/serial" "$disk/queue/rotational" "$disk/queue/scheduler" \
            "$disk/queue/logical_block_size" "$disk/queue/discard_granularity" \
            "$disk/${disk##*/}"*/size "$disk/${disk##*/}"*/start
    done
fi
if wanted network; then
    for card in /sys/class/net/*/; do
        set -- "$@" "${card}address" "${card}mtu" "${card}operstate" "${card}type" "${card}flags" \
            "${card}speed" "${card}uevent"
    done
fi
section files
grep -sH '' "$@"

section present
for path in /run/systemd/system /etc/init.d /.dockerenv /run/.containerenv /dev/kvm \
    /sys/kernel/security/apparmor /usr/bin/apt-get /usr/bin/dnf5 /usr/bin/dnf /usr/bin/yum \
    /usr/bin/zypper /usr/bin/pacman /sbin/apk; do
    if [ -e "$path" ]; then echo "$path"; fi
done

# shellcheck disable=SC3013 # POSIX has had -ef since 2024, and every sh long before.
if [ -e /proc/1/root/. ] && ! test /proc/1/root/. -ef /; then echo chroot; fi

section links
set -- /usr/bin/python3
if wanted hardware; then set -- "$@" /dev/disk/by-uuid/* /dev/mapper/*; fi
if wanted network; then set -- "$@" /sys/class/net/*/device /sys/class/net/*/device/driver/module; fi
QUOTING_STYLE=literal ls -ldn "$@"

section uname
system=
for part in ostype hostname osrelease arch; do
    # Linux has had the last since 6.1.
    read -r word <"/proc/sys/kernel/$part" || { system=$(uname -snrm) && break; }
    system=${system:+$system }$word
done 2>/dev/null
echo "$system"
node=${system#* }
node=${node%% *}

section date
date '+%s %z %Z %N'

section user
user=${USER:-$(id -un)}
getent passwd "$user" || id -P || grep "^$user:" /etc/passwd

section names
read -r address _ <<END
$(getent ahosts "$node")
END
if [ -n "$address" ]; then getent hosts "$address"; fi

if [ -d /System/Library ]; then
    section macos
    sw_vers -productVersion
    sysctl -n hw.memsize hw.physicalcpu hw.logicalcpu
    exit 0
fi

if wanted network; then
    section ip
    # Only the routing table is asked: no packet is sent.
    PATH=$PATH:/usr/sbin:/sbin
    questions='address show
route get 8.8.8.8
route get 2001:4860:4860::8888'
    answers=$(
        ip -o -force -batch - <<END
$questions
END
    )
    printf '%s\n' "$answers"
    # BusyBox takes one question at a time.
    # shellcheck disable=SC2086 # Each is several words.
    [ -n "$answers" ] || echo "$questions" | while read -r question; do ip -o $question; done
fi

if wanted hardware; then
    section processors
    sed -nE -e '/^(processor|vendor_id|model name|physical id|siblings|cpu cores)[[:space:]]/p' \
        -e '1,30{/^(flags|Features)/p;}' /proc/cpuinfo
    section space
    set --
    while read -r device folder type _; do
        case $type:$device in
            none:*) ;;
            # Those of other machines come last, in case one hangs.
            *:*:/* | *://*) set -- "$@" "$folder" ;;
            *:/* | zfs:* | gpfs:* | beegfs:*) set -- "$folder" "$@" ;;
        esac
    done </proc/mounts
    if [ $# -gt 0 ]; then timeout -s KILL 5 stat -f -c '%s %S %b %a %c %d %n' "$@"; fi
fi
exit 0
