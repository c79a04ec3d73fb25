# shellcheck shell=sh disable=SC2154,SC2013,SC2016
# Goes before packages.sh. Downloads a version of Slurm into the folder $stage, and installs from there.
#   slurm/, needs/  Slurm's packages, and the others that they bring
#   root/           all of them, unpacked
#   files           the programs and libraries of Slurm's new packages, and in old-files of today's
#   binds           what to mount over what, to run the new programs with nothing installed
#   libraries       their LD_LIBRARY_PATH
#   version         the exact one. It is written last.

unavailable() {
    echo "the repositories do not offer $1 in version $version" >&2
    exit 1
}

has_apt() {
    command -v apt-get >/dev/null
}

programs_and_libraries() {
    sed 's,^[.]/,/,' | grep -E '^(/usr)?/(s?bin/.*[^/]|libexec/.*[^/]|lib(64)?/.*[.]so[.0-9]*)$' | sort -u
}

download_debs() {
    pattern="^([0-9]+:)?$(echo "$version" | sed 's/[.]/[.]/g')([^0-9].*)?\$"
    mkdir -p "$stage/apt/pins" "$stage/apt/lists/partial" "$stage/apt/archives/partial"
    for file in /etc/apt/preferences.d/*; do
        if [ -f "$file" ] && [ "${file##*/}" != slurmforge-slurm ]; then cp "$file" "$stage/apt/pins"; fi
    done
    printf 'Package: slurm* libslurm* libpam-slurm* sackd\nPin: version /%s/\nPin-Priority: 1001\n' \
        "$pattern" >"$stage/apt/pins/00-slurmforge"
    set -- -o "Dir::Etc::PreferencesParts=$stage/apt/pins" -o "Dir::State::lists=$stage/apt/lists" \
        -o "Dir::Cache=$stage/apt" -o Debug::NoLocking=1
    # Another repository may be down. One that Slurm needs shows below.
    apt-get -qq "$@" update >&2 || true

    own=$(dpkg-query -W -f '${db:Status-Status} ${source:Package} ${Package}\n' |
        awk '$1 !~ /^(not-installed|config-files)$/ && $2 ~ /^slurm-(wlm|smd)/ { print $3 }')
    # shellcheck disable=SC2086 # one word for each package
    offers=$(apt-cache "$@" madison $own | awk -v pattern="$pattern" '$3 ~ pattern && !seen[$1]++ { print $1 "=" $3 }')
    # A library's name has its version in it, and a release may not have every plugin package.
    for package in $own; do
        case $package in
            *libslurm[0-9]* | *-plugin | *-plugin-dev) ;;
            *) echo "$offers" | grep -q "^$package=" || unavailable "$package" ;;
        esac
    done
    [ -n "$offers" ] || unavailable Slurm

    # shellcheck disable=SC2086
    plan=$(apt-get -qy "$@" --simulate --reinstall --no-install-recommends --allow-downgrades \
        --allow-change-held-packages install $offers) || { echo "$plan" >&2 && exit 1; }
    echo "$plan" | sed -n 's/^Inst \([^ ]*\) [^(]*(\([^ ]*\) .*/\1=\2/p' |
        (cd "$stage/needs" && xargs apt-get -q "$@" download >&2)
    for file in "$stage"/needs/*.deb; do
        dpkg-deb -X "$file" "$stage/root" >"$stage/apt/listed"
        source=$(dpkg-deb --show --showformat '${source:Package} ${Version}' "$file")
        case $source in slurm-wlm* | slurm-smd*)
            cat "$stage/apt/listed" >>"$stage/listed"
            mv "$file" "$stage/slurm"
            exact=${source#* }
            ;;
        esac
    done
    # shellcheck disable=SC2086
    dpkg-query -L $own >"$stage/old-listed"
    rm -rf "$stage/apt"
}

download_rpms() {
    own=$(rpm -qa --qf '%{SOURCERPM} %{NAME}\n' | awk '$1 ~ /^slurm(-ohpc)?-[0-9]/ { print $2 }')
    [ -n "$own" ] || unavailable Slurm
    case $version in *.*.*) suffix=$version ;; *) suffix="$version.*" ;; esac
    set -- -qy --refresh --disableexcludes=main --setopt=install_weak_deps=False --downloadonly "--destdir=$stage/needs"
    for package in $own; do set -- "$@" "$package-$suffix"; done
    dnf install "$@" >&2
    exact=$version
    for file in "$stage"/needs/*.rpm; do
        # The host has that version.
        [ -e "$file" ] || continue
        rpm2archive - <"$file" | tar -C "$stage/root" -xzf -
        if rpm -qp --qf '%{SOURCERPM}\n' "$file" | grep -Eq '^slurm(-ohpc)?-[0-9]'; then
            rpm -qlp "$file" >>"$stage/listed"
            exact=$(rpm -qp --qf '%{VERSION}' "$file")
            mv "$file" "$stage/slurm"
        fi
    done
    # shellcheck disable=SC2086 # one word for each package
    rpm -ql $own >"$stage/old-listed"
}

describe_mounts() {
    for plugins in $(sed -n 's,/libslurmfull[.]so$,,p' "$stage/files"); do echo "$stage/root$plugins $plugins"; done
    for path in $(grep 'bin/' "$stage/files"); do
        if [ -f "$path" ] && [ ! -L "$stage/root$path" ]; then echo "$stage/root$path $path"; fi
    done
}

stage() {
    [ ! -e "$stage/version" ] || return 0
    put_back
    tidy_up
    rm -rf "${stage:?}"/*
    mkdir -p "$stage/slurm" "$stage/needs" "$stage/root"
    : >"$stage/listed"
    if has_apt; then download_debs; else download_rpms; fi
    programs_and_libraries <"$stage/listed" >"$stage/files"
    programs_and_libraries <"$stage/old-listed" >"$stage/old-files"
    describe_mounts >"$stage/binds"
    find "$stage/root" -name 'lib*.so.*' -printf '%h\n' | sort -u | paste -s -d : >"$stage/libraries"
    sync -f "$stage"
    echo "$exact" >"$stage/version"
}

outdate_stage() {
    [ -e "$stage/placed" ] || [ -e "$dbd_on_stage" ] || rm -f "$stage/version"
}

lost_plugins() {
    [ -s "$stage/files" ] || return 0
    sed -n 's,.*/\([^/]*[.]so\)$,\1,p' "$stage/files" | sort -u >"$stage/plugins"
    sed -n 's,.*/\([^/]*[.]so\)$,\1,p' "$stage/old-files" | sort -u | comm -23 - "$stage/plugins"
}

# Arguments: a folder of the stage, then more options for apt.
install_from() {
    packages=$stage/$1
    shift
    [ -n "$(ls "$packages")" ] || return 0
    if has_apt; then
        export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
        dpkg --force-confold --configure --pending || true
        apt-get -qy -o DPkg::Lock::Timeout=300 -o Dir::Etc::SourceList=- -o Dir::Etc::SourceParts=- \
            -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= \
            -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold \
            --no-install-recommends --allow-downgrades --allow-change-held-packages "$@" install "$packages"/*.deb
    else
        # dnf has checked their signatures as it downloaded them.
        dnf -qy --disablerepo='*' --disableexcludes=main install "$packages"/*.rpm
    fi
}

install_needs() {
    install_from needs --mark-auto --no-remove
}

# The packages' scripts would restart the daemons. Arguments: more options for apt.
install_slurm() {
    for unit in slurmdbd slurmctld slurmd; do
        mkdir -p "/run/systemd/system/$unit.service.d"
        printf '[Unit]\nRefuseManualStop=yes\n' >"/run/systemd/system/$unit.service.d/slurmforge-install.conf"
    done
    systemctl daemon-reload
    status=0
    install_from slurm --reinstall "$@" || status=$?
    rm -f /run/systemd/system/slurm*.service.d/slurmforge-install.conf
    systemctl daemon-reload
    return $status
}
