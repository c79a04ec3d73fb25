# shellcheck shell=sh
# Keeps users off nodes, whatever their state, with a reservation for each. Slurm's UNLIMITED is a year.
# Arguments: "add" or "remove", then the nodes. One that is written NODE=SECONDS is reserved from then
# on, so that until then it takes the jobs that end in time.
action=$1
shift
set -e
case $action in
    add | remove) ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac

existing=$(scontrol --oneliner show reservation)
for word; do
    node=${word%=*} start=now
    [ "$node" = "$word" ] || start=now+${word#*=}seconds
    own=$(echo "$existing" | grep -F "ReservationName=slurmforge-$node ") || true
    case $action:$own in
        add:*" State=ACTIVE"*) continue ;;
        *:?*) scontrol delete "ReservationName=slurmforge-$node" ;;
    esac
    if [ "$action" = add ]; then
        scontrol create reservation "ReservationName=slurmforge-$node" "Nodes=$node" Users=root \
            "StartTime=$start" Duration=UNLIMITED Flags=MAINT,IGNORE_JOBS
    fi
done
