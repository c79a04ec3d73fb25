#!/bin/sh
# Builds tiny packages, each in versions 1.0 and 2.0, into signed repositories under /srv.
set -eu
mkdir -p /srv/deb /srv/rpm
cd "$(mktemp -d)"
gpg -q --batch --passphrase '' --quick-generate-key packages@example.org rsa2048 sign never
gpg --armor --export >/srv/key.asc

for name in alpha beta gamma; do
    for version in 1.0 2.0; do
        mkdir -p "$name/DEBIAN"
        cat >"$name/DEBIAN/control" <<END
Package: sf-$name
Version: $version-1
Architecture: all
Maintainer: tests <packages@example.org>
Description: a test package
END
        # It notes what policy-rc.d says, and can be made to hang.
        cat >"$name/DEBIAN/postinst" <<END
#!/bin/sh
/usr/sbin/policy-rc.d sf-$name start 2>/dev/null
echo \$? >/srv/policy-$name
if [ -e /srv/hang ]; then mv /srv/hang /srv/hanging && sleep 600; fi
END
        chmod 755 "$name/DEBIAN/postinst"
        dpkg-deb --build "$name" /srv/deb >/dev/null

        cat >package.spec <<END
Name: sf-$name
Version: $version
Release: 1
BuildArch: noarch
Summary: a test package
License: MIT
Provides: $name-tool
%description
%files
END
        rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' package.spec
    done
done

rpmsign --addsign --define '_gpg_name packages@example.org' /srv/rpm/noarch/*.rpm >/dev/null
createrepo_c --quiet /srv/rpm
cd /srv/deb
apt-ftparchive packages . >Packages
apt-ftparchive release . | gpg --clearsign >../InRelease
mv ../InRelease .
