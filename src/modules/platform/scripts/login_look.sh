# shellcheck shell=sh
# Prints who is logged in and their groups, whether a change awaits its test, and then each line
# of the files that decide who may log in, after its path and a NUL.
echo "${SUDO_USER:-root}"
if [ -n "${SUDO_USER-}" ]; then id -Gn -- "$SUDO_USER" || echo; else echo; fi
if [ -d /var/lib/slurmforge-undo/saved ]; then echo pending; else echo settled; fi
set --
for file in /etc/ssh/sshd_config /etc/ssh/sshd_config.d/*.conf /etc/ssh/slurmforge/keys/* \
    /etc/pam.d/* /etc/sssd/sssd.conf; do
    if [ -f "$file" ]; then set -- "$@" "$file"; fi
done
exec grep --text --with-filename --null '' /dev/null "$@"
