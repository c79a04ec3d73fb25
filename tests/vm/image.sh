#!/bin/sh
# Builds, in the current folder, a disk that looks like a stock Debian server, its kernel, and a
# repository of what slurmforge will install there. It must run as root, in mount and process
# namespaces of its own. Argument: the repository's URL, as the machines will see it.
set -eu
here=$(dirname "$0") repository_url=$1
export DEBIAN_FRONTEND=noninteractive

system='linux-image-amd64 initramfs-tools zstd systemd-sysv systemd-timesyncd dbus libpam-systemd
    openssh-server sudo ifupdown e2fsprogs ca-certificates apt-utils needrestart ufw
    cloud-init selinux-basics selinux-policy-default openmpi-bin curl'
cluster='slurmctld slurmd slurm-client libpam-slurm-adopt munge logrotate nfs-common nfs-kernel-server'
driver='dkms linux-headers-amd64'
engines='docker.io docker-cli podman catatonit aardvark-dns nftables'

inside() {
    chroot root "$@"
}

install_packages() {
    inside apt-get -qy --no-install-recommends install "$@"
}

bootstrap() {
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -m 1 '^http' || true)
    mmdebstrap --variant=important --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
        --dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/man/*' \
        trixie root ${mirror:+"$mirror"} </dev/null
    mount -t proc proc root/proc
    mount --rbind /dev root/dev
    cp /etc/resolv.conf /etc/hosts root/etc
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin root/usr/sbin/policy-rc.d
    mkdir -p root/etc/initramfs-tools/conf.d
    printf '%s\n' MODULES=list COMPRESS=zstd COMPRESSLEVEL=1 RESUME=none \
        >root/etc/initramfs-tools/conf.d/small
    inside apt-get -q update
}

# shellcheck disable=SC2046,SC2086 # Lists of packages.
fill() {
    install_packages $system
    printf '%s\n' virtio_pci virtio_blk ext4 >>root/etc/initramfs-tools/modules
    inside update-initramfs -u
    # Emulated, apt is fifty times slower, so the libraries are there beforehand.
    install_packages $(inside apt-get -s --no-install-recommends install $cluster |
        awk '$1 == "Inst" && $2 ~ /^lib/ && $2 !~ /slurm/ { print $2 }')
    install_packages $engines $(inside apt-get -s --no-install-recommends install $driver |
        awk '$1 == "Inst" && $2 !~ /^(dkms|linux-headers.*-amd64)$/ { print $2 }')
    inside systemctl disable docker.service docker.socket containerd.service \
        podman.service podman.socket podman-restart.service podman-auto-update.timer
    inside apt-get clean
    install_packages --download-only $cluster $driver
    mkdir repository
    mv root/var/cache/apt/archives/*.deb root/srv
    inside sh -c 'cd /srv && apt-ftparchive packages . >Packages'
    mv root/srv/* repository
}

# Debian's firewalld conflicts with cloud-init. No machine runs both, so it is only unpacked.
unpack_firewalld() {
    install_packages python3-firewall python3-nftables python3-dbus python3-gi python3-cap-ng polkitd
    inside sh -ec 'cd /tmp; apt-get -q download firewalld; dpkg -x firewalld_*.deb /; rm ./*'
    ln -s org.fedoraproject.FirewallD1.server.policy.choice \
        root/usr/share/polkit-1/actions/org.fedoraproject.FirewallD1.policy
    # Emulated, it starts more slowly than its unit allows.
    printf '[Service]\nExecStartPost=\nTimeoutStartSec=600\n' |
        install -D -m 644 /dev/stdin root/etc/systemd/system/firewalld.service.d/slow.conf
}

build_mpi_program() {
    cp "$here/ranks.c" root/tmp
    install_packages gcc libc6-dev
    inside sh -ec 'cd /tmp; apt-get -q download libopenmpi-dev; dpkg -x libopenmpi-dev_*.deb dev
        gcc -I dev/usr/lib/*/openmpi/include ranks.c -l:libmpi.so.40 -o /usr/local/bin/ranks; rm -r ./*'
}

build_driver() {
    install_packages gpg gpg-agent
    cp -r "$here/driver" root/tmp
    cp -r "$here/../../src/testbed/stand_ins" root/tmp/driver
    inside sh -ec 'cd /tmp/driver; sh build.sh 570.172.08 580.95.05'
    mv root/shelf/nvidia repository
    rm -r root/shelf root/tmp/*
}

add_admin() {
    ssh-keygen -q -t ed25519 -N '' -f key
    inside useradd --create-home --shell /bin/bash --groups sudo,docker --password '*' admin
    install -d -m 700 -o 1000 -g 1000 root/home/admin/.ssh
    install -m 600 -o 1000 -g 1000 key.pub root/home/admin/.ssh/authorized_keys
    echo 'admin ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/admin
    echo 'PermitRootLogin no' >root/etc/ssh/sshd_config.d/no-root.conf
}

seal() {
    inside apt-get clean
    rm -f root/usr/sbin/policy-rc.d root/etc/hostname root/var/lib/apt/lists/*_*
    echo "deb [trusted=yes] $repository_url ./" >root/etc/apt/sources.list
    echo '/dev/vda / ext4 errors=remount-ro 0 1' >root/etc/fstab
    : >root/etc/resolv.conf
    inside ufw allow 22/tcp
    inside systemctl mask apt-daily.timer apt-daily-upgrade.timer
    touch root/etc/cloud/cloud-init.disabled
    install "$here/installer.sh" root/usr/local/sbin/installer
    umount -R root/dev root/proc
    rm -f root/.autorelabel
    inside setfiles -F /etc/selinux/default/contexts/files/file_contexts /
    cp root/boot/vmlinuz-* kernel
    cp root/boot/initrd.img-* initrd
    mke2fs -q -t ext4 -E lazy_itable_init=0,lazy_journal_init=0 -d root disk.raw 10G
    rm -rf --one-file-system root
}

bootstrap
fill
unpack_firewalld
build_mpi_program
build_driver
add_admin
seal
