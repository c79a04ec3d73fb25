# shellcheck shell=sh
# Describes a host, in sections that each start with a line "== name". Changes nothing.
# Arguments: the state folder, the daemons' units, the time services, the accounts and ids to look up,
# the shared folders, then the cluster's files.
state_dir=$1 units=$2 time_services=$3 accounts=$4
shift 5

echo "== now"
date +%s.%N
read -r uptime _ </proc/uptime
echo "$uptime"

echo "== files"
stat -L -c '%.9Y %U %G %a %n' -- "$@" /etc/slurm/plugstack.conf.d/*.conf /run/slurmforge/loaded-* 2>/dev/null

echo "== units"
# systemd loads each unit that it is asked about, which is slow. A time service
# counts only while it runs, and then it has one of these links: its own, or that of an alias.
for name in $time_services; do
    for start in /run/systemd/units/invocation: /etc/systemd/system/ /usr/lib/systemd/system/; do
        if [ -L "$start$name.service" ]; then units="$units $name" && break; fi
    done
done
# shellcheck disable=SC2086 # one word for each unit
units=$(systemctl show -p Id,ActiveState,FreezerState,UnitFileState,MainPID -- $units)
echo "$units"

echo "== processes"
for line in $units; do
    case $line in
        MainPID=[1-9]*) read -r process <"/proc/${line#*=}/stat" && echo "$process" ;;
    esac
done 2>/dev/null

echo "== credential"
# It shows which key munged holds, and is good for one second.
if command -v munge >/dev/null; then
    munge --no-input --cipher=none --mac=sha256 --zip=none --ttl=1 2>/dev/null || echo none
fi

echo "== hardware"
grep -sH -e '^[0-9]' -e '^MemTotal:' -e '^Node [0-9]* MemTotal:' -e '^Model:' -e '^Device Minor:' /proc/meminfo \
    /sys/devices/system/node/node[0-9]*/cpulist /sys/devices/system/node/node[0-9]*/meminfo \
    /sys/devices/system/cpu/cpu[0-9]*/topology/physical_package_id \
    /sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list \
    /proc/driver/nvidia/gpus/*/information
for gpu in /proc/driver/nvidia/gpus/*; do
    read -r cpus <"/sys/bus/pci/devices/${gpu##*/}/local_cpulist" && echo "$gpu/local_cpus:$cpus"
done 2>/dev/null

echo "== devices"
for device in /dev/nvidia[0-9]*; do
    if [ -c "$device" ]; then echo "$device"; fi
done

echo "== pci"
for device in /sys/bus/pci/devices/*; do
    # NVIDIA's display and 3D controllers. Its NVSwitches and sound devices have other classes.
    read -r vendor <"$device/vendor" && [ "$vendor" = 0x10de ] && read -r class <"$device/class" &&
        case $class in 0x0300* | 0x0302*) echo "$device" ;; esac
done 2>/dev/null

echo "== addresses"
ip -o -force -batch - 2>/dev/null <<END
route show default
address show up scope global
END

# shellcheck disable=SC2086 # one word for each account
{
    echo "== users"
    getent passwd $accounts
    echo "== groups"
    getent group $accounts
}

if command -v dpkg-query >/dev/null; then
    echo "== slurm"
    dpkg-query -W -f '${db:Status-Status} ${Version} ${Package}\n' \
        slurm-wlm-basic-plugins slurm-smd enroot+caps 2>/dev/null
elif command -v rpm >/dev/null; then
    echo "== slurm"
    rpm -q --qf 'installed %{VERSION} %{NAME}\n' slurm slurm-ohpc enroot+caps
fi

echo "== plugins"
# In one write, since each wakes sshd. A pattern that matches nothing stays as it is.
printf '%s\n' /usr/lib64/slurm/*.so /usr/lib/slurm/*.so /usr/lib/*/slurm/*.so /usr/lib/*/slurm-wlm/*.so

if [ -n "$state_dir" ]; then
    echo "== room"
    stat -f -c '%f %S %n' /etc/slurm /var/lib/slurmforge 2>/dev/null
fi

if [ -n "$state_dir" ] && [ -z "${is_state_silent-}" ]; then
    echo "== state"
    if mountpoint -q -- "$state_dir"; then echo mounted; fi
    if [ -e "$state_dir/clustername" ]; then
        echo "saved $(stat -c %Y -- "$state_dir/job_state" 2>/dev/null || echo 0)"
    fi
    if read -r stamp <"$state_dir/slurmforge-stamp"; then echo "stamp $stamp"; fi 2>/dev/null
    { read -r name <"$state_dir/clustername" || [ -n "$name" ]; } 2>/dev/null && echo "name $name"
    if [ ! -L /run/systemd/units/invocation:slurmctld.service ]; then
        # Its last byte is the rank of the controller that writes it.
        echo "heartbeat $(od -An -j15 -N1 -tu1 -- "$state_dir/heartbeat" 2>/dev/null)"
    fi
fi
echo "== end"
