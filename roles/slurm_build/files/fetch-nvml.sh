#!/bin/sh
# Puts NVML's header into a folder that is laid out like CUDA's. A deb is only unpacked, since
# Debian's would bring a part of the driver. Exits with 3 if there is none.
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

unpack
header=$(find -H . /usr/local/cuda* -name nvml.h 2>/dev/null | head -n 1)
[ -n "$header" ] || exit 3
mkdir -p "$folder/include" "$folder/lib/stubs"
# configure only looks for this one function. Slurm opens the driver's library when it runs.
echo 'void nvmlInit(void) {}' |
    gcc -shared -Wl,-soname,libnvidia-ml.so.1 -x c - -o "$folder/lib/stubs/libnvidia-ml.so"
cp "$header" "$folder/include"
