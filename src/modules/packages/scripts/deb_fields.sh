# shellcheck shell=sh disable=SC2154 # fetch.sh sets $scratch.
# Prints the name, architecture and version of the package at the URL $SF_DEB.

fetch "$SF_DEB" "$scratch/package.deb" || exit
# shellcheck disable=SC2016 # dpkg-deb expands them.
dpkg-deb --showformat '${Package}:${Architecture} ${Version}' -W "$scratch/package.deb"
