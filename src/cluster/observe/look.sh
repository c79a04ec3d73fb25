# shellcheck shell=sh disable=SC2154 # programs.sh goes before it
# Describes how Slurm was set up on a host, a fact on each line. Changes nothing.
# Argument: the path of the controller's slurm.conf.
conf=$1

read -r name </proc/sys/kernel/hostname
echo "name ${name%%.*}"

for daemon in $daemons; do
    echo "daemon $daemon"
    if systemctl is-active --quiet "$daemon"; then echo "unit $daemon"; fi
done
systemctl show -p KillMode slurmd

if [ -n "$on_path" ]; then echo on-path; fi
program=$(command -v scontrol)
case $program in
    '') ;;
    /usr/bin/* | /bin/*)
        dpkg-query -W -f '${db:Status-Status} ${Version} ${Package}\n' slurm-wlm-basic-plugins slurm-smd ||
            rpm -q --qf 'installed %{VERSION} %{NAME}\n' slurm slurm-ohpc
        ;;
esac 2>/dev/null
if [ -n "$program" ]; then echo "programs $(dirname "$(readlink -f "$program")")"; fi

# A configless node has what the controller has sent it.
if [ -e /run/slurm/conf/slurm.conf ] && [ "${daemons#* slurmctld}" = "$daemons" ]; then
    conf=/run/slurm/conf/slurm.conf
elif [ -e "$conf" ] && [ "$(readlink -f "${conf%/*}")/${conf##*/}" != "$(readlink -f /etc/slurm)/slurm.conf" ]; then
    echo elsewhere
fi
echo "conf $conf"
for path in "${conf%/*}"/* "${conf%/*}"/*/*; do
    # Debian ships a plugstack.conf that loads nothing.
    if [ "${path##*/}" = plugstack.conf ] && ! grep -Eqs '^ *(required|optional)' "$path" "$path".d/*; then continue; fi
    if [ -f "$path" ]; then echo "file ${path#"${conf%/*}"/}"; fi
    if [ -f "$path" ] && [ -x "$path" ]; then echo "program ${path#"${conf%/*}"/}"; fi
done
if [ -e /var/lib/slurmforge/member ]; then echo member; fi
