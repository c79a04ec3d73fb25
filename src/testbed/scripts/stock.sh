#!/bin/sh
# Runs in a shelf's image: copies it into a testbed's repository, and prints its version of Slurm.
# Arguments: NAME
set -eu

# The container of an `up` that was killed may still be copying.
exec 9>/repository/.lock
flock 9

shelf=/repository/$1
if [ ! -d "$shelf" ]; then
    rm -rf "$shelf.partial"
    cp -a /shelf "$shelf.partial"
    mv "$shelf.partial" "$shelf"
fi
# Roles and inventories know these by a name without the hash.
case $1 in
stand_ins-*) ln -sfn "$1" /repository/stand-ins ;;
slurm_source_shelf-*) ln -sfn "$1" /repository/slurm-source ;;
esac
sed -n '/^Package: slurmd$/,/^$/s/^Version: \([0-9.]*\).*/\1/p' /shelf/Packages
