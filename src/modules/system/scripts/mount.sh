# shellcheck shell=sh
# mount.sh mount|remount|replace PATH SOURCE TYPE OPTIONS

if [ "$1" = mount ]; then exec mount -t "$4" -o "$5" -- "$3" "$2"; fi
if [ "$1" = remount ]; then mount -t "$4" -o "remount,$5" -- "$3" "$2" && exit; fi

# The source and some options cannot change in place. A file system that is in use refuses this too.
umount -- "$2" || exit
mount -t "$4" -o "$5" -- "$3" "$2" && exit
# fstab still has the entry that worked.
mount -- "$2"
exit 1
