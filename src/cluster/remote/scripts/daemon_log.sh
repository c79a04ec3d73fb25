# shellcheck shell=sh
# Goes before a script that tells what a daemon has logged.
# Arguments: the unit, and its log file.
unit=$1 log=$2
shift 2

since=$(date +%s)
log_size=$(stat -c %s -- "$log" 2>/dev/null) || log_size=0

said() {
    {
        tail -c "+$((log_size + 1))" -- "$log"
        journalctl --quiet --output=cat --unit="$unit" --since="@$since"
    } 2>/dev/null | sed -n 's/.*\(fatal: \)/\1/p; t; s/^.*\(error: \)/\1/p' |
        awk '!seen[$0]++ && !/MailProg/' | tail -n 6
}
