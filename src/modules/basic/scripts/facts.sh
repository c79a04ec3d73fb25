# shellcheck shell=sh
# facts.sh PART...: what `setup` reports, with as few processes as possible. `parts.rs` has the parts.
# Each section is a NUL, its name, a NUL and its text.

export LC_ALL=C
parts=" $* "
wanted() { case $parts in *" $1 "*) ;; *) return 1 ;; esac; }
section() { printf '\0%s\0' "$1"; }

system=
for field in ostype hostname osrelease arch; do
    # Linux has had `arch` since 6.1.
    read -r word <"/proc/sys/kernel/$field" || { system=$(uname -snrm) && break; }
    system=${system:+$system }$word
done 2>/dev/null

set -- /run/systemd/system /etc/init.d /usr/bin/apt-get /usr/bin/dnf5 /usr/bin/dnf /usr/bin/yum \
    /usr/bin/zypper /usr/bin/pacman /sbin/apk
if wanted settings; then set -- "$@" /.dockerenv /run/.containerenv /dev/kvm /sys/kernel/security/apparmor; fi
present=
for path; do
    if [ -e "$path" ]; then present="$present $path"; fi
done
# shellcheck disable=SC3013 # POSIX has had -ef since 2024, and every sh long before.
if wanted settings && [ -e /proc/1/root/. ] && ! test /proc/1/root/. -ef /; then present="$present chroot"; fi

# In one write, since each wakes sshd.
printf '\0%s\0%s' uname "$system" present "$present" files ''
set -- /etc/os-release /usr/lib/os-release /etc/debian_version /etc/redhat-release /proc/1/comm
if wanted settings; then
    set -- "$@" /etc/machine-id /etc/resolv.conf /etc/selinux/config /etc/ssh/ssh_host_*_key.pub \
        /proc/cmdline /proc/loadavg /proc/sys/crypto/fips_enabled /proc/sys/kernel/version \
        /run/systemd/container /sys/fs/selinux/enforce /sys/fs/selinux/policyvers /sys/hypervisor/type
fi
if wanted settings || wanted hardware; then
    set -- "$@" /proc/self/status /sys/class/dmi/id/product_name /sys/class/dmi/id/sys_vendor
fi
if wanted memory; then set -- "$@" /proc/meminfo; fi
if wanted hardware; then
    set -- "$@" /proc/uptime /proc/mounts /sys/class/dmi/id/b*_* \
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
grep -sH '' "$@"

set --
if wanted python; then set -- /usr/bin/python3; fi
if wanted hardware; then set -- "$@" /dev/disk/by-uuid/* /dev/mapper/*; fi
if wanted network; then set -- "$@" /sys/class/net/*/device /sys/class/net/*/device/driver/module; fi
if [ $# -gt 0 ]; then
    section links
    QUOTING_STYLE=literal ls -ldn "$@"
fi

if wanted date; then
    section date
    date '+%s %z %Z %N'
fi

if wanted user; then
    section user
    user=${USER:-$(id -un)}
    getent passwd "$user" || id -P || grep "^$user:" /etc/passwd
fi

if wanted names; then
    section names
    node=${system#* }
    read -r address _ <<END
$(getent ahosts "${node%% *}")
END
    if [ -n "$address" ]; then getent hosts "$address"; fi
fi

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
