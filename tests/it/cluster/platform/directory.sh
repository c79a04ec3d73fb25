# shellcheck shell=sh
# Starts OpenLDAP on this host with one user, lena, and prints its certificate.
# Arguments: lena's public key.
set -eu
echo 'slapd slapd/no_configuration boolean true' | debconf-set-selections
DEBIAN_FRONTEND=noninteractive apt-get -qqy install --no-install-recommends slapd >&2
mkdir -p /srv/ldap/data
cd /srv/ldap
openssl req -x509 -newkey ed25519 -nodes -subj /CN=ctl -addext subjectAltName=DNS:ctl \
    -keyout key.pem -out certificate.pem 2>/dev/null
cat >slapd.conf <<'END'
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
attributetype (1.3.6.1.4.1.24552.500.1.1.1.13 NAME 'sshPublicKey' SYNTAX 1.3.6.1.4.1.1466.115.121.1.40)
moduleload back_mdb
TLSCertificateFile /srv/ldap/certificate.pem
TLSCertificateKeyFile /srv/ldap/key.pem
database mdb
directory /srv/ldap/data
suffix o=lab
rootdn cn=reader,o=lab
rootpw testbed-bind-password
security tls=1
access to * by anonymous auth
END
slapadd -f slapd.conf <<END
dn: o=lab
objectClass: organization

dn: cn=staff,o=lab
objectClass: posixGroup
gidNumber: 7000

dn: uid=lena,o=lab
objectClass: account
objectClass: posixAccount
objectClass: extensibleObject
cn: lena
uidNumber: 7001
gidNumber: 7000
homeDirectory: /home/lena
sshPublicKey: $1
END
systemd-run --quiet --unit=directory --property=Type=forking slapd -f /srv/ldap/slapd.conf
cat certificate.pem
