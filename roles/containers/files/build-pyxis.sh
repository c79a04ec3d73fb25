#!/bin/sh
# Arguments: pyxis's source archive, the release of Slurm that it is for, the plugin's path, and the
# folder of that release's headers if they are not the installed ones.
set -eu
archive=$1 release=$2 plugin=$3
[ $# = 3 ] || export CPATH="$4"
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# A plugin for another release would keep slurmd and srun from starting.
number=$(printf '#include <slurm/spank.h>\nSLURM_VERSION_NUMBER\n' | cc -E -P - | tail -n 1)
found=$(printf '%d.%02d' $((number >> 16)) $((number >> 8 & 255)))
[ "$found" = "$release" ] || {
    echo "the headers of Slurm $release are not installed: apply with the tag \`packages\` too" >&2
    exit 1
}

tar -xzf "$archive" --strip-components=1 --no-same-owner
make
install -m 644 spank_pyxis.so "$plugin.new"
mv "$plugin.new" "$plugin"
