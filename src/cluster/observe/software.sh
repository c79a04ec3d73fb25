# shellcheck shell=sh
# Goes before host.sh, and describes what is there besides Slurm. On a host that is set up, it
# starts no process.
echo "== software"
for library in /usr/lib64/libnvidia-ml.so.*.* /usr/lib/*-linux-gnu/libnvidia-ml.so.*.* \
    /usr/lib/*-linux-gnu/nvidia/current/libnvidia-ml.so.*.*; do
    if [ -e "$library" ]; then echo "library ${library##*.so.}"; fi
done
if read -r line </proc/driver/nvidia/version; then echo "module $line"; fi 2>/dev/null

for device in /proc/driver/nvidia-nvswitch/devices/*; do
    if [ -e "$device" ]; then echo nvswitch; fi
done
[ -e /proc/driver/nvidia/version ] || for device in /sys/bus/pci/devices/*; do
    read -r vendor <"$device/vendor" && [ "$vendor" = 0x10de ] && read -r class <"$device/class" &&
        [ "$class" = 0x068000 ] && echo nvswitch
done 2>/dev/null

for file in /usr/bin/nv-fabricmanager /etc/slurmforge/mig-layout /etc/debian_version /run/slurm/conf/slurm.conf \
    /etc/slurm/epilog.d/slurmforge-gpu-check /usr/local/lib/slurmforge/pyxis-*.so; do
    if [ -e "$file" ]; then echo "file $file"; fi
done

for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.list /etc/apt/sources.list.d/*.sources; do
    case $file in */slurmforge-*) continue ;; esac
    while read -r kind rest || [ -n "$kind" ]; do
        case $kind in deb | URIs:) echo "source $rest" ;; esac
    done <"$file"
done 2>/dev/null

# A host that ran Slurm before slurmforge came may have jobs, even with its slurmd stopped.
if ! { read -r _ _ progress </var/lib/slurmforge/member && [ "$progress" = complete ]; } 2>/dev/null; then
    if grep -qsx slurmstepd /proc/[0-9]*/comm; then echo jobs; fi
fi

