# shellcheck shell=sh
# Prints the loaded services, the service files, the states of those that are aliases, and the SysV
# scripts, with a NUL between them.

systemctl list-units --type service --all --plain --no-legend --full || exit
files=$(systemctl list-unit-files --type service --no-legend --full) || exit
printf '\0%s\n\0' "$files"
printf '%s\n' "$files" | sed -n '/@\./d; s/  *alias.*//p' | tr '\n' '\0' |
    xargs -0r systemctl show --property ActiveState --value --
printf '\0'
for script in /etc/init.d/*; do
    if [ -f "$script" ] && [ -x "$script" ]; then echo "${script##*/}"; fi
done
