# shellcheck shell=sh
# Goes before a script that downloads. Its files belong in $scratch.

scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
trap 'exit 143' HUP INT TERM

# fetch URL FILE: the URL stays off command lines, since it may hold a password.
fetch() {
    insecure=${SF_INSECURE-}
    if [ "${1#file://}" != "$1" ]; then
        cp -- "${1#file://}" "$2"
    elif command -v curl >/dev/null; then
        printf '%s\n' "$1" | sed 's/[\\"]/\\&/g; s/.*/url = "&"/' |
            curl -gfsSL ${insecure:+-k} --connect-timeout 30 -K - -o "$2"
    elif command -v wget >/dev/null; then
        printf '%s\n' "$1" | wget -nv ${insecure:+--no-check-certificate} -T 30 -t 2 -i - -O "$2"
    elif [ -x /usr/lib/apt/apt-helper ] && [ "${1#*://*:*@}" = "$1" ]; then
        /usr/lib/apt/apt-helper -qq -o APT::Sandbox::User=root \
            ${insecure:+-o Acquire::https::Verify-Peer=false -o Acquire::https::Verify-Host=false} \
            download-file "$1" "$2" >&2
    else
        echo "the host needs curl or wget for this download" >&2
        return 1
    fi
}

