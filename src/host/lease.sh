# shellcheck shell=sh
# The lock on one controller: a lease that also ends with its holder's connection.
# Arguments: "take", "renew" or "release", the run's token, the lease in seconds, the holder, and
# the lock's name.
# Prints "ours", or "held RENEWED HOLDER" where RENEWED changes with each renewal.
action=$1 token=$2 lease=$3 holder=$4
file=/run/slurmforge/$5
case $action in
    take | renew | release) ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac

mkdir -p /run/slurmforge && exec 9>>"$file.guard" && flock 9 || exit

# Sets name, parent and born (which tells the process from a later one with its id).
inspect() {
    read -r line <"/proc/$1/stat" || return
    name=${line#*(} name=${name%)*}
    # shellcheck disable=SC2086
    set -- ${line##*) }
    [ "$1" != Z ] && parent=$2 born=${20}
} 2>/dev/null

IFS=. read -r now _ </proc/uptime
if read -r _ its_token its_pid its_born renewed its_holder 2>/dev/null <"$file" && [ "$its_token" != "$token" ]; then
    # A run that lost its lease never gets it back: another may have changed the cluster meanwhile.
    if [ "$action" != take ] || {
        [ $((now - renewed)) -lt "$lease" ] && inspect "$its_pid" && [ "$born" = "$its_born" ]
    }; then
        echo "held $renewed $its_holder"
        exit
    fi
fi

# The process that lives as long as the connection does.
pid=$$
while inspect "$pid" && [ "$pid" != 1 ]; do
    case $name in sshd* | slurmforge) break ;; esac
    pid=$parent
done
if [ "$action" = release ]; then born=released; fi
echo "1 $token $pid $born $now $holder" >"$file" && echo ours
