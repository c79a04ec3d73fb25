# shellcheck shell=sh
# Goes before the scripts that work on the accounting database.
trial=slurmforge_trial
client=$(command -v mariadb || command -v mysql)

sql() {
    "$client" --batch --skip-column-names "$@"
}

tables() {
    sql "$1" -e "SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'" | cut -f 1
}

moves() {
    tables "$1" | sed "s/.*/\`$1\`.\`&\` TO \`$2\`.\`&\`/"
}

# Gives a database the tables of the trial, in one statement.
# Arguments: the database, and a new one for its own tables.
swap() {
    replaced=$(moves "$1" "$2") incoming=$(moves $trial "$1")
    [ -n "$incoming" ] || { echo "$trial has no tables" >&2 && return 1; }
    sql -e "CREATE DATABASE IF NOT EXISTS \`$1\`"
    if [ -n "$replaced" ]; then sql -e "CREATE DATABASE $2"; fi
    echo "RENAME TABLE $(printf '%s\n' "$replaced" "$incoming" | grep . | paste -s -d ,)" | sql
}
