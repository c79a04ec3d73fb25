# shellcheck shell=sh
# Prints the number by which the database knows the cluster, from 24.11 on. sacctmgr does not show
# it: its "ID" is the federation's.
# Arguments: the database, and the cluster's name.
client=mysql
if command -v mariadb >/dev/null; then client=mariadb; fi
exec $client --connect-timeout=5 --batch --skip-column-names "$1" \
    -e "SELECT id FROM cluster_table WHERE name = '$2' AND NOT deleted"
