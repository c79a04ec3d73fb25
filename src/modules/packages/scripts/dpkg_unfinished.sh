# shellcheck shell=sh
# Succeeds if a run of dpkg or of apt.sh was cut short. It starts no process.

for trace in /var/lib/dpkg/updates/[0-9]* /var/lib/dpkg/slurmforge-running; do
    if [ -e "$trace" ]; then exit 0; fi
done
exit 1
