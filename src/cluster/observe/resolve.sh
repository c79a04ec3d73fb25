# shellcheck shell=sh
# Prints "NAME ADDRESS" for each name in "$@" that resolves. Gives up on a resolver that hangs.
hangs=0
for name; do
    answer=$(timeout 3 getent ahosts "$name")
    case $? in
        0) echo "$name ${answer%% *}" ;;
        124) hangs=$((hangs + 1)) ;;
    esac
    if [ "$hangs" -ge 3 ]; then break; fi
done
