#!/bin/sh
# Runs in a container that is then committed as an image.
# Arguments: a function below and its arguments. Stdin: the output of uplink.sh.
set -eu
export DEBIAN_FRONTEND=noninteractive

# The base image's own sources. A node's apt does not see them.
upstream=/usr/local/share/testbed/upstream

# Points apt at Debian's archive. The proxy and the CAs stay out of the image.
go_online() {
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    chmod 755 "$scratch"
    read -r http_proxy
    read -r https_proxy
    read -r no_proxy
    read -r check_valid_until
    cat >"$scratch/ca.crt"
    mkdir -p "$scratch/lists/partial" "$scratch/cache/archives/partial"
    cp -r "$upstream" "$scratch/sources"
    cat >"$scratch/apt.conf" <<END
Dir::Etc::SourceParts "$scratch/sources";
Dir::Etc::Preferences "$scratch/preferences";
Dir::State::Lists "$scratch/lists";
Dir::Cache "$scratch/cache";
Acquire::Check-Valid-Until "$check_valid_until";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Install-Recommends "false";
APT::Update::Error-Mode "any";
END
    if [ -s "$scratch/ca.crt" ]; then
        echo "Acquire::https::CAInfo \"$scratch/ca.crt\";" >>"$scratch/apt.conf"
    fi
    export APT_CONFIG="$scratch/apt.conf" http_proxy https_proxy no_proxy
    apt-get -q update
}

# Installs packages without starting their daemons. A node has no policy-rc.d, like a real host.
add_packages() {
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod 755 /usr/sbin/policy-rc.d
    apt-get -qy install "$@"
    rm /usr/sbin/policy-rc.d
}

# A blank host: systemd, sshd and sudo.
node() {
    mkdir -p "$upstream"
    find /etc/apt -name '*.list' -exec mv {} "$upstream" \; -o -name '*.sources' -exec mv {} "$upstream" \;
    rm -f /etc/apt/apt.conf.d/docker-* /var/lib/apt/lists/*_*
    cat >/etc/dpkg/dpkg.cfg.d/testbed <<'END'
force-unsafe-io
path-exclude=/usr/share/doc/*
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*
path-exclude=/usr/share/man/*
END
    go_online
    add_packages systemd systemd-sysv dbus openssh-server sudo iproute2 procps ca-certificates \
        apt-utils socat

    # Every container makes its own.
    rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
    : >/etc/machine-id

    cat >/etc/ssh/sshd_config.d/90-testbed.conf <<'END'
# The testbed's keys open every account.
AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/testbed_authorized_keys
# Every connection comes from one address.
PerSourcePenalties no
END
    # Above the range that useradd and sites take ids from.
    groupadd --gid 65000 testbed
    useradd --uid 65000 --gid testbed --create-home --shell /bin/bash --password '*' testbed
    echo 'testbed ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/testbed
    chmod 440 /etc/sudoers.d/testbed

    # These would reach the shared kernel, or change a node while it is being tested.
    systemctl mask console-getty.service getty.target getty-static.service \
        dev-hugepages.mount sys-fs-fuse-connections.mount sys-kernel-config.mount \
        sys-kernel-debug.mount sys-kernel-tracing.mount proc-sys-fs-binfmt_misc.automount \
        systemd-binfmt.service systemd-modules-load.service systemd-pstore.service \
        apt-daily.timer apt-daily-upgrade.timer fstrim.timer

    # The clock is the machine's. With -x, chrony runs without adjusting it.
    mkdir -p /etc/systemd/system/chrony.service.d
    cat >/etc/systemd/system/chrony.service.d/testbed.conf <<'END'
[Unit]
ConditionCapability=
[Service]
ExecStart=
ExecStart=!/usr/sbin/chronyd -x $DAEMON_OPTS
END
}

# Arguments: PACKAGE...
with_packages() {
    go_online
    add_packages "$@"
}

# Arguments: PACKAGE...
download() {
    # Without the option, a name with a dot in it that no package has would be a pattern.
    apt-get -qy --download-only -o APT::Cmd::Pattern-Only=true install "$@"
}

# Turns what apt has downloaded into a flat repository in /shelf.
index_shelf() {
    mkdir /shelf
    find "$scratch/cache/archives" -name '*.deb' -exec mv -t /shelf {} +
    cd /shelf
    apt-ftparchive packages . >Packages
    apt-ftparchive -o APT::FTPArchive::Release::Origin=slurmforge-testbed release . >"$scratch/Release"
    mv "$scratch/Release" .
}

# Arguments: PACKAGE...
shelf() {
    go_online
    # Packages that conflict with each other can only be fetched one by one.
    download "$@" 2>/dev/null || for package; do
        download "$package"
    done
    index_shelf
}

mirror() {
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1
}

# SchedMD's tarball as Debian has it, under SchedMD's name, with what builds it and NVML's header.
# Arguments: PACKAGE...
slurm_source_shelf() {
    go_online
    download "$@"
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    printf '%s\n' "deb-src $(mirror) $suite main" "deb $(mirror) $suite non-free" >"$scratch/sources/more.list"
    apt-get -q update
    (cd "$scratch/cache/archives" && apt-get -q download libnvidia-ml-dev)
    index_shelf
    add_packages bzip2
    cd "$scratch"
    apt-get -q source --download-only slurm-wlm
    tarball=$(echo slurm-wlm_*.orig.tar.gz)
    version=${tarball#*_}
    gzip -dc "$tarball" | bzip2 >"/shelf/slurm-${version%.orig.*}.tar.bz2"
    cd /shelf
    sha256sum slurm-*.tar.bz2 >SHA256SUMS
}

# Slurm from a later suite, with only those of its libraries that this suite cannot supply.
# Arguments: SUITE PACKAGE...
newer_slurm_shelf() {
    suite=$1
    shift
    go_online
    # What this suite's Slurm needs must stay installable beside the newer libraries.
    needed=$(apt-get --simulate install "$@" |
        awk '$1 == "Inst" && $2 !~ /slurm/ { print $2 }' | paste -sd ,)
    echo "deb $(mirror) $suite main" >"$scratch/sources/newer.list"
    cat >"$scratch/preferences" <<END
Package: src:slurm-wlm
Pin: release n=$suite
Pin-Priority: 990

Package: *
Pin: release n=$suite
Pin-Priority: 100
END
    apt-get -q update
    for package; do
        needed="$needed, $package (= $(apt-cache policy "$package" | sed -n 's/^ *Candidate: //p'))"
    done
    apt-get -qy --download-only --solver 3.0 --no-strict-pinning satisfy "$needed"
    index_shelf
}

"$@"
