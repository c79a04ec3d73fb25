# shellcheck shell=sh
# The floor's look at a host: one process for each kind of thing that a cluster's roles manage.
set -e
uname -snrm
cat /etc/os-release /proc/meminfo /proc/cpuinfo
ip -o address show
getent passwd slurm munge user1 user2
getent group slurm munge
stat -c '%f %U %G %s %Y %n' /etc/slurm /etc/slurm/* /etc/munge/munge.key /var/log/slurm /etc/hosts
sha1sum /etc/slurm/*.conf /etc/munge/munge.key /etc/hosts
dpkg-query -W munge slurm-client
systemctl show munge slurmd
