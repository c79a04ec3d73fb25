# shellcheck shell=sh
# Changes the rules for logins, after arming login_undo.sh. It runs to its end without the laptop.
# Arguments: the text of login_undo.sh, the seconds until it fires, and "sssd" to enable that in PAM.
# Stdin: "write MODE PATH" followed by the file's lines, each after a "|"; or "remove - PATH".
undo=$1 seconds=$2 enables=$3
folder=/var/lib/slurmforge-undo unit=/etc/systemd/system/slurmforge-undo.service
umask 022

exec 9>>/run/slurmforge-undo.lock && flock 9 || exit
if [ -d $folder/saved ]; then
    echo "another change of the login rules awaits its test" >&2
    exit 1
fi

stage() {
    count=0
    while IFS= read -r line; do
        case $line in
            '|'*) printf '%s\n' "${line#?}" >>"$folder/new/$count" ;;
            *) count=$((count + 1)) && echo "$line" >>$folder/edits && : >"$folder/new/$count" ;;
        esac || return
    done
}

save() {
    cut -d ' ' -f 3- $folder/edits >$folder/saving/paths || return
    if [ "$enables" = sssd ]; then
        for path in /etc/pam.d /var/lib/pam /etc/nsswitch.conf /etc/authselect /var/lib/authselect; do
            if [ -e $path ]; then echo $path; fi
        done >>$folder/saving/paths
    fi
    while IFS= read -r path; do
        [ ! -e "$path" ] || cp -a --parents -- "$path" $folder/saving || return
    done <$folder/saving/paths
}

# A unit on disk, so that a reboot does not disarm it.
arm() {
    printf '%s' "$undo" >$folder/undo.sh &&
        printf '%s\n' '[Unit]' 'Description=Undo a change of the login rules that nobody confirmed' \
            '[Service]' "ExecStart=/bin/sh $folder/undo.sh after $seconds" >$unit &&
        mkdir -p "${unit%/*}/multi-user.target.wants" &&
        ln -sf $unit "${unit%/*}/multi-user.target.wants/" &&
        mv $folder/saving $folder/saved && sync -f $folder &&
        systemctl daemon-reload && systemctl restart "${unit##*/}"
}

edit() {
    count=0
    while read -r verb mode path; do
        count=$((count + 1)) next=${path%/*}/.slurmforge-new
        if [ "$verb" = remove ]; then
            rm -f -- "$path" || return
            continue
        fi
        if [ -e "$path" ]; then
            cp --preserve=all -- "$path" "$next"
        else
            install -D -m "$mode" /dev/null "$next"
        fi && cat "$folder/new/$count" >"$next" && mv -f -- "$next" "$path" || return
    done <$folder/edits
}

enable_sssd() {
    if command -v pam-auth-update >/dev/null; then
        DEBIAN_FRONTEND=noninteractive pam-auth-update --enable sss --enable mkhomedir
    elif authselect current --raw | grep -q '^sssd'; then
        authselect enable-feature with-mkhomedir
    else
        authselect select sssd with-mkhomedir --force
    fi >&2 9>&- || return
    for module in pam_sss mkhomedir; do
        grep -qs "^[^#]*$module" /etc/pam.d/common-session /etc/pam.d/password-auth && continue
        echo "PAM's shared files were edited by hand, so $module must be added to them by hand" >&2
        return 1
    done
}

# Without its module, the rule would shut out everyone but the admins.
has_modules() {
    grep -q '^[^#]*pam_slurm_adopt' /etc/pam.d/sshd || return 0
    for module in /lib*/security/pam_slurm_adopt.so /lib/*/security/pam_slurm_adopt.so; do
        if [ -e "$module" ]; then return; fi
    done
    echo "pam_slurm_adopt.so is not installed. Apply without --tags." >&2
    return 1
}

activate() {
    if grep -q ' /etc/sssd/sssd.conf$' $folder/edits; then systemctl restart sssd || return; fi
    if [ "$enables" = sssd ]; then enable_sssd || return; fi
    if grep -q ' /etc/ssh/sshd_config$' $folder/edits; then
        sshd -t && { systemctl reload ssh 2>/dev/null || systemctl reload sshd; }
    fi
}

rm -rf $folder && install -d -m 700 $folder $folder/new $folder/saving && : >$folder/edits &&
    stage && save || exit
arm && edit && has_modules && activate && exit
exec 9>&-
sh $folder/undo.sh now
exit 1
