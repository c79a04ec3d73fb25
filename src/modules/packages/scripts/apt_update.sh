# shellcheck shell=sh
# apt_update.sh SECONDS ATTEMPTS LONGEST_DELAY: updates apt's lists, waiting SECONDS for their lock.
# Prints the time of their last update, before and after.

patience=$1
attempts=$2
delay=1

updated() {
    stat -c '%Y %y' /var/lib/apt/periodic/update-success-stamp 2>/dev/null ||
        stat -c '%Y %y' /var/lib/apt/lists
}

updated
# apt-get only warns of a source that it cannot reach.
until said=$(apt-get -q -o APT::Update::Error-Mode=any update 2>&1 >/dev/null); do
    case $said in
        *'Permission denied'*) attempts=0 ;;
        *'Could not get lock'*)
            patience=$((patience - 1))
            if [ "$patience" -ge 0 ]; then sleep 1 && continue; fi
            attempts=0
            ;;
    esac
    attempts=$((attempts - 1))
    if [ "$attempts" -le 0 ]; then
        printf '%s\n' "$said" >&2
        exit 1
    fi
    sleep "$((delay < $3 ? delay : $3))"
    delay=$((delay * 2))
done
updated
