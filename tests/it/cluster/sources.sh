#!/bin/sh
# Runs in a testbed's host, and makes signed repositories under /srv. Debian's Slurm gets other
# packagers' names there, so that real daemons run. The argument is one of the last two functions.
set -eu
export DEBIAN_FRONTEND=noninteractive
stand_ins=/opt/testbed-packages/stand-ins
cd "$(mktemp -d)"
mkdir -p /srv/slurm /srv/v3.5.0

# Arguments: PACKAGE...
prepare() {
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod 755 /usr/sbin/policy-rc.d
    apt-get -qqy --no-install-recommends install gpg gpg-agent "$@" >/dev/null
    rm /usr/sbin/policy-rc.d
    gpg -q --batch --passphrase '' --quick-generate-key packages@example.org rsa2048 sign never
    gpg --armor --export >/srv/key.asc
    gpg --with-colons --list-keys | sed -n 's/^fpr:*\([^:]*\):$/\1/p' >/srv/fingerprint
}

# Makes an rpm of the files in ./root. Arguments: FOLDER NAME VERSION [HEADER...]
make_rpm() {
    folder=$1 name=$2 version=$3
    shift 3
    mkdir -p root "$folder"
    {
        printf '%s\n' "Name: $name" "Version: $version" 'Release: 1.el8' 'Summary: for a test' \
            'License: MIT' 'AutoReqProv: no' "$@" %description %install \
            "cp -a $PWD/root/. %{buildroot}" %files
        (cd root && find . ! -type d | cut -c 2-)
    } >package.spec
    rpmbuild --quiet -bb --define "_rpmdir $folder" --define '_build_name_fmt %%{NVRA}.rpm' \
        --define '__os_install_post %{nil}' --define '_build_id_links none' \
        --define '_binary_payload w1.gzdio' package.spec
    rm -r root
}

# Moves the files of installed Debian packages to ./root. Arguments: PACKAGE...
take() {
    mkdir root
    dpkg -L "$@" | grep '^/usr' | while read -r file; do
        if [ -f "$file" ] || [ -L "$file" ]; then echo "$file"; fi
    done | tar -cf - --remove-files -T - 2>/dev/null | tar -xf - -C root
}

# Unpacks stand-in packages into ./root. Arguments: VERSION NAME...
unpack() {
    of=$1
    shift
    for deb; do dpkg-deb -x "$stand_ins/nvidia/${deb}_$of"-1_all.deb root; done
}

debian() {
    prepare
    version=$(apt-cache show --no-all-versions slurmctld | sed -n 's/^Version: //p')
    for pair in slurm-smd:slurm-wlm-basic-plugins slurm-smd-client:slurm-client \
        slurm-smd-slurmctld:slurmctld slurm-smd-slurmd:slurmd; do
        mkdir -p deb/DEBIAN
        printf '%s\n' "Package: ${pair%:*}" "Version: $version" "Depends: ${pair#*:}" 'Architecture: all' \
            'Maintainer: tests <packages@example.org>' 'Description: for a test' >deb/DEBIAN/control
        dpkg-deb --build deb /srv/slurm >/dev/null
    done
    cp "$stand_ins"/enroot/v3.5.0/* /srv/v3.5.0
    cp "$stand_ins/SHA256SUMS" /srv
    cd /srv/slurm
    apt-ftparchive packages . >Packages
    release=$(apt-ftparchive release .)
    echo "$release" | gpg --clearsign >InRelease
}

# Leaves a host that has dnf and rpm, no dpkg, and says that it is Rocky Linux.
rhel() {
    prepare dnf make binutils rpm createrepo-c curl munge slurmd slurm-client
    version=$(dpkg-query -W -f '${Version}' slurmd)
    systemctl -q disable slurmd munge
    take slurm-client slurm-wlm-basic-plugins
    make_rpm /srv/slurm slurm-ohpc "${version%-*}"
    take slurmd
    make_rpm /srv/slurm slurm-slurmd-ohpc "${version%-*}" "Requires: slurm-ohpc = ${version%-*}" \
        'Requires: libjwt'
    make_rpm /srv/epel libjwt 1
    createrepo_c --quiet /srv/epel
    make_rpm /srv/slurm slurm-ohpc 25.05.0
    for empty in munge chrony logrotate gawk jq parallel squashfs-tools tar zstd; do
        make_rpm /srv/slurm "$empty" 1
    done

    for driver in 570.172.08 580.95.05; do
        unpack "$driver" nvidia-kernel-open-dkms nvidia-driver-cuda nvidia-persistenced
        make_rpm /srv/nvidia nvidia-driver "$driver" 'Epoch: 3' 'Requires: nvidia-modprobe'
        make_rpm /srv/nvidia nvidia-modprobe "$driver" 'Epoch: 3'
        make_rpm /srv/nvidia nvidia-open "$driver" 'Epoch: 3' "Requires: nvidia-driver = 3:$driver"
    done
    unpack 570.172.08 nvidia-fabricmanager-570
    make_rpm /srv/nvidia nvidia-fabric-manager 570.172.08
    make_rpm /srv/nvidia libnvidia-nscq-570 570.172.08
    make_rpm /srv/nvidia cuda-toolkit-12-8 12.8.1
    make_rpm /srv/nvidia nvidia-container-toolkit 1.18.0
    for part in 4-core 4-proprietary 4-cuda12 4-proprietary-cuda12 exporter; do
        unpack 4.4.2 "datacenter-gpu-manager-$part"
        make_rpm /srv/nvidia "datacenter-gpu-manager-$part" 4.4.2
    done
    rpmsign --addsign --define '_gpg_name packages@example.org' /srv/slurm/*.rpm /srv/nvidia/*.rpm >/dev/null
    createrepo_c --quiet /srv/slurm
    createrepo_c --quiet /srv/nvidia

    dpkg-deb -x "$stand_ins"/enroot/v3.5.0/enroot_*.deb root
    make_rpm /srv/v3.5.0 enroot 3.5.0
    make_rpm /srv/v3.5.0 enroot+caps 3.5.0 'Requires: enroot = 3.5.0'
    (cd /srv/v3.5.0 && sha256sum -- *) >/srv/SHA256SUMS

    mkdir -p /etc/yum.repos.d
    printf '[main]\nexcludepkgs=firmware\n' >/etc/dnf/dnf.conf
    rm /etc/debian_version /etc/os-release /usr/bin/dpkg* /usr/bin/apt*
    printf 'NAME="Rocky Linux"\nID=rocky\nVERSION_ID=9.5\n' >/etc/os-release
}

"$1"
