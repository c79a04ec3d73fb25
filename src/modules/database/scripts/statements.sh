# shellcheck shell=sh
# Runs the statements in $SF_SQL, and prints their rows.

statements=$SF_SQL
unset SF_SQL
client --skip-column-names <<END
$statements
END
