#!/bin/sh
# Managed by slurmforge. Stores the dump on stdin if it is whole, and removes the oldest ones.
# Arguments: the folder, and how many dumps to keep.
set -eu
umask 077
cd "$1"

trap 'rm -f incoming' EXIT
cat >incoming
gzip --test <incoming
if ! gzip -dc <incoming | tail -n 1 | grep -q '^-- Dump completed'; then
    echo "error: the dump is incomplete" >&2
    exit 1
fi
sync incoming
# v1 is the format: the output of mariadb-dump, through gzip.
mv incoming "accounting-$(date -u +%Y%m%dT%H%M%SZ).v1.sql.gz"
printf '%s\n' accounting-*.v1.sql.gz | head -n "-$2" | xargs -r rm --
