# shellcheck shell=sh
# firewall.sh running|permanent OPTION...: without the daemon, its stored files are used directly.

store=$1
shift
if ! command -v firewall-cmd >/dev/null; then
    echo "firewalld is not installed" >&2
    exit 127
elif systemctl is-active --quiet firewalld; then
    if [ "$store" = permanent ]; then set -- --permanent "$@"; fi
    exec firewall-cmd "$@"
elif [ "$store" = running ]; then
    exit 252
fi

# The offline tool spells one option differently.
for option; do
    shift
    case $option in
        --remove-service=*) option=--remove-service-from-zone=${option#*=} ;;
    esac
    set -- "$@" "$option"
done
exec firewall-offline-cmd "$@"
