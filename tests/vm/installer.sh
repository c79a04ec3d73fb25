#!/bin/sh
# The first process of a machine's first boot. It leaves what an installer would, and becomes systemd.
# The kernel passes on `name`, `address` and `system` from its command line.
# shellcheck disable=SC2154
set -eu
# A reboot keeps the command line.
[ ! -e /etc/hostname ] || exec /sbin/init
mount -o remount,rw /

echo "$name" >/etc/hostname
printf '127.0.0.1\tlocalhost\n127.0.1.1\t%s\n::1\tlocalhost ip6-localhost\n' "$name" >/etc/hosts
cat >/etc/network/interfaces <<END
auto lo
iface lo inet loopback

allow-hotplug eth0
iface eth0 inet static
	address $address/24
	gateway ${address%.*}.1
END

case $system in
    ufw) sed -i 's/^ENABLED=no/ENABLED=yes/' /etc/ufw/ufw.conf ;;
    firewalld) ln -s /usr/lib/systemd/system/firewalld.service /etc/systemd/system/multi-user.target.wants ;;
esac

if [ "${provisioner-}" = cloud-init ]; then
    rm /etc/cloud/cloud-init.disabled
    printf 'datasource_list: [NoCloud]\nnetwork: { config: disabled }\n' >/etc/cloud/cloud.cfg.d/90-seed.cfg
    mkdir -p /var/lib/cloud/seed/nocloud
    printf 'instance-id: %s\nlocal-hostname: %s\n' "$name" "$name" >/var/lib/cloud/seed/nocloud/meta-data
    # As MAAS has it.
    printf '#cloud-config\nmanage_etc_hosts: true\nusers: []\nssh_deletekeys: false\napt: { preserve_sources_list: true }\n' \
        >/var/lib/cloud/seed/nocloud/user-data
fi
exec /sbin/init
