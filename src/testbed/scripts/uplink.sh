#!/bin/sh
# Runs on this machine: prints how it reaches Debian's packages.
# One line each for the HTTP proxy, the HTTPS proxy, their exceptions and apt's Check-Valid-Until
# (which users of a snapshot mirror turn off), then the trusted CAs.
set -eu

http=${http_proxy:-} https=${https_proxy:-} check_valid_until=true
if command -v apt-config >/dev/null; then
    eval "$(apt-config shell http Acquire::http::Proxy https Acquire::https::Proxy \
        check_valid_until Acquire::Check-Valid-Until/b)"
fi
case $http in DIRECT | false) http= ;; esac
case $https in DIRECT | false) https= ;; esac
printf '%s\n' "$http" "$https" "${no_proxy:-}" "$check_valid_until"

for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/ssl/cert.pem; do
    if [ -r "$bundle" ]; then
        exec cat "$bundle"
    fi
done
