#!/bin/sh
# Saves the images of the testbed in `lab`, which an emulated machine would take an hour to build.
# Arguments: slurmforge, and the file to write.
set -eu
slurmforge=$1 archive=$2 lab=$(dirname "$0")/lab

trap '"$slurmforge" testbed down -i "$lab"' EXIT
"$slurmforge" testbed up -i "$lab"
{
    "$slurmforge" testbed exec -i "$lab" ctl -- ls /opt/testbed-packages </dev/null
    docker images --format '{{.Tag}}' slurmforge-testbed | grep -E '^(base|node)-'
} | sed 's/^/slurmforge-testbed:/' | xargs docker save --output "$archive"
