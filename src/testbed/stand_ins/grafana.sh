#!/bin/sh
# A stand-in for Grafana. Like the real one, it fails if its user cannot read its configuration.
# Every request on port 3000 gets the answer of /api/health.
set -eu
case ${1-} in
server)
    find "$CONF_FILE" "$PROVISIONING_CFG_DIR" -type f -exec cat {} + >/dev/null
    exec socat TCP-LISTEN:3000,fork,reuseaddr "EXEC:$0 answer"
    ;;
answer)
    while read -r line && [ ${#line} -gt 1 ]; do :; done
    printf 'HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n'
    echo '{"database": "ok", "version": "stand-in"}'
    ;;
*) echo "this stand-in has only \`grafana server\`" >&2 && exit 2 ;;
esac
