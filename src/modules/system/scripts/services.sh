# shellcheck shell=sh
# Prints the loaded services, the service files and the SysV scripts, with a NUL between them.

systemctl list-units --type service --all --plain --no-legend --full || exit
printf '\0'
systemctl list-unit-files --type service --no-legend --full || exit
printf '\0'
for script in /etc/init.d/*; do
    if [ -f "$script" ] && [ -x "$script" ]; then echo "${script##*/}"; fi
done
