#!/bin/sh
# Puts NVML's header and its stub library into a folder, laid out as in CUDA. It installs nothing,
# since Debian's package would bring a part of the driver. Exits with 3 if there is none.
# Argument: the folder.
set -eu
folder=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
cd "$scratch"

# A newer header may name functions that the nodes' driver lacks, and one before 12 knows no H100.
oldest_usable() {
    grep -E '^cuda-nvml-dev(el)?-(1[2-9]|[2-9][0-9])-[0-9]+$' | sort -uV | head -n 1
}

unpack() {
    if [ -e /etc/debian_version ]; then
        apt-get -qq update >&2 || true
        package=$(apt-cache pkgnames cuda-nvml-dev- | oldest_usable)
        package=${package:-$(apt-cache madison libnvidia-ml-dev | awk 'NR == 1 { print $1 }')}
        [ -z "$package" ] || { apt-get -qq download "$package" && dpkg-deb -x ./*.deb .; }
    else
        package=$(dnf -qy repoquery --qf '%{name}\n' 'cuda-nvml-devel-*' | oldest_usable)
        # This one depends on no driver.
        [ -z "$package" ] || dnf -qy install "$package"
    fi
}

adopt() {
    header=$(find -H "$@" -name nvml.h 2>/dev/null | head -n 1)
    library=$(find -H "$@" -name libnvidia-ml.so -path '*/stubs/*' 2>/dev/null | head -n 1)
    [ -n "$header" ] && [ -n "$library" ] || return 1
    install -D -m 644 "$library" "$folder/lib/stubs/libnvidia-ml.so" &&
        install -D -m 644 "$header" "$folder/include/nvml.h"
}

rm -rf "$folder"
unpack
adopt . || adopt /usr/local/cuda* || exit 3
