#!/bin/sh
# Arguments: the file.
set -eu
umask 077
password=$(head -c 24 /dev/urandom | base64)
[ ${#password} = 32 ]
echo "GF_SECURITY_ADMIN_PASSWORD=$password" >"$1.new"
mv "$1.new" "$1"
