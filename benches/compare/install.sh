# shellcheck shell=sh
# Installs the packages in "$@" in one transaction, and starts no daemon.
set -e
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d
DEBIAN_FRONTEND=noninteractive apt-get -qy --no-install-recommends install "$@" </dev/null
