# shellcheck shell=sh
# Goes before a script that talks to the server. $SF_CONFIG is the user's option file, $SF_LOGIN
# the options that override it, and $SF_ADMIN those to try first, if any.

login=$SF_LOGIN
admin=${SF_ADMIN-}
unset SF_LOGIN SF_ADMIN
case $SF_CONFIG in \~/*) SF_CONFIG=$HOME/${SF_CONFIG#??} ;; esac
includes=
for file in /etc/my.cnf /etc/mysql/my.cnf "$SF_CONFIG"; do
    if [ -r "$file" ]; then includes="$includes!include $file
"; fi
done

# connect NAME OTHER_NAME ARGUMENT...: the password reaches the program on a descriptor of its own.
connect() {
    if command -v "$1" >/dev/null; then
        program=$1
    elif command -v "$2" >/dev/null; then
        program=$2
    else
        echo "the host has neither \`$1\` nor \`$2\`: install the database's client" >&2
        return 127
    fi
    shift 2
    "$program" --defaults-file=/dev/fd/3 "$@" 3<<END
${includes}[client]
$login
[mariadb-client]
loose-skip-print-query-on-error
END
}

# The flags undo what an option file may set.
client() {
    connect mariadb mysql --batch --binary-mode --skip-force --skip-table --skip-safe-updates \
        --default-character-set=utf8mb4 "$@"
}

if [ -n "$admin" ]; then
    given=$login
    login=$admin
    client --silent </dev/null >/dev/null 2>&1 || login=$given
fi

