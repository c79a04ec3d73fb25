#!/bin/sh
# Runs on this machine: writes a minimal Debian system as a tar file.
# Arguments: SUITE FILE. Stdin: the output of uplink.sh.
set -eu

suite=$1 archive=$2
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

read -r http_proxy
read -r https_proxy
export http_proxy https_proxy

command -v mmdebstrap >/dev/null || { echo "mmdebstrap is not installed" >&2 && exit 1; }
[ -r "$keyring" ] || { echo "debian-archive-keyring is not installed" >&2 && exit 1; }

# This machine's own Debian mirror if it has one, else mmdebstrap's default.
# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m 1 '^http' || true)

mmdebstrap --variant=minbase --format=tar --keyring="$keyring" \
    "$suite" "$archive" ${mirror:+"$mirror"} </dev/null
