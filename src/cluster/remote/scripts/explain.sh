# shellcheck shell=sh disable=SC2034
# Follows daemon_log.sh. Prints the errors that the daemon has logged in the last $1 seconds.
since=$((since - $1))
log_size=$((log_size > 2000 ? log_size - 2000 : 0))
said
