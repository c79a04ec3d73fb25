# shellcheck shell=sh
# times.sh PATH [OPTION TIME]...: OPTION is touch's -a or -m, and TIME is `now` or a stamp.

path=$1
shift
while [ $# -gt 0 ]; do
    if [ "$2" = now ]; then
        touch -ch "$1" -- "$path" || exit
    else
        touch -ch "$1" -t "$2" -- "$path" || exit
    fi
    shift 2
done
