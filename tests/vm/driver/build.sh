#!/bin/sh
# Makes /shelf/nvidia: the testbed's stand-ins for NVIDIA's driver, but with a kernel module that
# DKMS builds. It runs beside nvidia.c and a copy of the testbed's folder stand_ins.
# Arguments: VERSION...
set -eu

# Unpacks a package into $root, calls the function, and packs it again. Arguments: NAME FUNCTION
rework() {
    file=/shelf/nvidia/$1_$version-1_all.deb root=$(mktemp -d)/root
    dpkg-deb --raw-extract "$file" "$root"
    "$2"
    dpkg-deb -Zgzip --root-owner-group --build "$root" "$file"
}

add_module() {
    rm -r "${root:?}/usr"
    sources=$root/usr/src/nvidia-$version
    mkdir -p "$sources"
    sed "s/@VERSION@/$version/" nvidia.c >"$sources/nvidia.c"
    echo 'obj-m := nvidia.o' >"$sources/Makefile"
    printf '%s\n' PACKAGE_NAME=nvidia "PACKAGE_VERSION=$version" 'BUILT_MODULE_NAME[0]=nvidia' \
        'DEST_MODULE_LOCATION[0]=/kernel/drivers/video' AUTOINSTALL=yes >"$sources/dkms.conf"
    echo 'Depends: dkms' >>"$root/DEBIAN/control"
    # As dh_dkms writes them.
    install /dev/stdin "$root/DEBIAN/postinst" <<END
#!/bin/sh
[ "\$1" != configure ] || /usr/lib/dkms/common.postinst nvidia $version /usr/share/nvidia-dkms '' "\$2"
END
    install /dev/stdin "$root/DEBIAN/prerm" <<END
#!/bin/sh
[ -z "\$(dkms status -m nvidia -v $version)" ] || dkms remove -m nvidia -v $version --all
END
}

# The real nvidia-smi loads the module and makes the device files. Nothing else does.
load_on_demand() {
    sed -i '2a [ -e /dev/nvidia0 ] || { /usr/sbin/modprobe nvidia && mknod -m 666 /dev/nvidia0 c 195 0; }' \
        "$root/usr/bin/nvidia-smi"
}

hold_device() {
    sed -i 's,^sleep infinity,& 3</dev/nvidia0,' "$root/usr/bin/nvidia-persistenced"
}

GNUPGHOME=$(mktemp -d)
export GNUPGHOME
gpg -q --batch --passphrase '' --quick-generate-key 'slurmforge tests' ed25519 sign never
# shellcheck disable=SC2046 # One word for each version.
(cd stand_ins && sh build.sh enroot=4.1.2 pyxis=0.20.0 $(printf 'driver=%s ' "$@"))
for version; do
    rework nvidia-kernel-open-dkms add_module
    rework nvidia-driver-cuda load_on_demand
    rework nvidia-persistenced hold_device
done
cd /shelf/nvidia
rm InRelease
apt-ftparchive packages . >Packages
release=$(apt-ftparchive release .)
echo "$release" | gpg -q --clearsign >InRelease
gpg --with-colons --list-keys | awk -F : '$1 == "fpr" { print $10; exit }' >fingerprint
gpgconf --kill all
