# shellcheck shell=sh
# Shows nodes as scontrol does. Arguments: their names, or none for all.
export SLURM_TIME_FORMAT=%s
unset SLURM_CLUSTERS

shown=$(scontrol --all show node "$@") || {
    printf '%s\n' "$shown"
    exit 1
}
case $shown in
    *Comment=* | *Extra=* | *InstanceId=* | *InstanceType=* | *MCS_label=[!N]*) ;;
    *)
        printf '%s\n' "$shown"
        exit
        ;;
esac

# Those texts are printed as they are, and may hold what looks like a whole node. So ask again by
# name, and between the names for one that nobody can guess: scontrol says there that it is not found.
read -r random </proc/sys/kernel/random/uuid || exit
mark=x${random%%-*}x
if [ $# -gt 0 ]; then printf 'NodeName=%s\n' "$@"; else printf '%s\n' "$shown"; fi |
    LC_ALL=C awk -v mark="$mark" '
        /^NodeName=/ && $1 ~ /^NodeName=[-+.0-9A-Z_a-z]+$/ && length($1) < 80 && !seen[$1]++ {
            list = list substr($1, 10) "," mark ","
            if (length(list) > 50000) { print list; list = "" }
        }
        END { if (list != "") print list }' |
    while read -r list; do
        shown=$(scontrol --all show node "$mark,${list%,}")
        case $shown in
            *"Node $mark not found") printf '%s\n' "$shown" ;;
            *) exit 1 ;;
        esac
    done
