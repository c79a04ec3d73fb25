# shellcheck shell=sh
# Keeps users off nodes, whatever their state, with a reservation for each. Slurm's UNLIMITED is a year.
# Arguments: "add" or "remove", then the nodes.
action=$1
shift
set -e
case $action in
    add | remove) ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac

existing=$(scontrol --oneliner show reservation)
for node; do
    case $action:$existing in
        add:*"ReservationName=slurmforge-$node "*) ;;
        add:*)
            scontrol create reservation "ReservationName=slurmforge-$node" "Nodes=$node" Users=root \
                StartTime=now Duration=UNLIMITED Flags=MAINT,IGNORE_JOBS
            ;;
        remove:*"ReservationName=slurmforge-$node "*) scontrol delete "ReservationName=slurmforge-$node" ;;
    esac
done
