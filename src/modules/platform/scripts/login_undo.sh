# shellcheck shell=sh
# Ends a change of the login rules. Exits with 3 if none awaits its test.
# Arguments: "keep", or "now" to undo it, or "after SECONDS" to undo it then.
folder=/var/lib/slurmforge-undo unit=slurmforge-undo.service lock=/run/slurmforge-undo.lock

# The time counts from when the change is complete.
if [ "$1" = after ]; then flock $lock true && sleep "$2"; fi
exec 9>>$lock && flock 9 || exit
[ -d $folder/saved ] || exit 3

restore() {
    while IFS= read -r path; do
        old=$folder/saved$path next=${path%/*}/.slurmforge-new
        if [ -d "$old" ]; then
            cp -a --remove-destination -- "$old/." "$path/"
        elif [ -e "$old" ] || [ -L "$old" ]; then
            cp -a --remove-destination -- "$old" "$next" && mv -f -- "$next" "$path"
        else
            rm -f -- "$path"
        fi || return
    done <$folder/saved/paths
    if grep -qx /etc/sssd/sssd.conf $folder/saved/paths; then
        if [ -e /etc/sssd/sssd.conf ]; then systemctl restart sssd; else systemctl stop sssd; fi
    fi
    if grep -qx /etc/ssh/sshd_config $folder/saved/paths; then
        systemctl reload-or-restart ssh 2>/dev/null || systemctl reload-or-restart sshd
    fi
}

if [ "$1" != keep ]; then restore || exit; fi
mv $folder/saved $folder/ended || exit
if [ "$1" != after ]; then systemctl stop $unit; fi
rm -rf $folder /etc/systemd/system/$unit /etc/systemd/system/multi-user.target.wants/$unit
