# shellcheck shell=sh disable=SC2164
# Goes before builds.sh, which ends it at any failure.
# Compiles Slurm, and packs it under the names of SchedMD's packages.
#
# SchedMD's own recipes are not used: releases before 23.02 have none for Debian, and their packages
# start or restart the daemons. These have no such scripts.

# configure leaves out most of what it does not find, and only warns.
PLUGINS='accounting_storage_mysql auth_jwt auth_munge cgroup_v2 job_submit_lua mpi_pmix serializer_json'
# What the two functions below can print.
PACKAGES='slurm(-smd)?(-(client|dev|devel|slurmd|slurmctld|slurmdbd|slurmrestd|sackd|libslurm[0-9]+'
PACKAGES=$PACKAGES'|libpam-slurm-adopt|pam_slurm|libpmi|libpmi2-0|libnss-slurm))?'
SUMMARY='Slurm, built from source by slurmforge'

# The package for a file. Argument: its path below the root.
deb_for() {
    case $1 in
        usr/sbin/slurmstepd) echo slurm-smd-slurmd ;;
        usr/sbin/* | */systemd/system/*) name=${1##*/} && echo "slurm-smd-${name%.service}" ;;
        usr/bin/* | usr/share/*) echo slurm-smd-client ;;
        usr/include/* | */pkgconfig/*) echo slurm-smd-dev ;;
        */pam_slurm_adopt.so) echo slurm-smd-libpam-slurm-adopt ;;
        */libpmi2.*) echo slurm-smd-libpmi2-0 ;;
        */libnss_slurm.*) echo slurm-smd-libnss-slurm ;;
        */libslurm.so.*) name=${1##*.so.} && echo "slurm-smd-libslurm${name%%.*}" ;;
        *) echo slurm-smd ;;
    esac
}

rpm_for() {
    name=$(deb_for "$1")
    case ${name#slurm-smd} in
        '' | -client | -libnss-slurm | -libslurm*) echo slurm ;;
        -dev) echo slurm-devel ;;
        -libpam-slurm-adopt) echo slurm-pam_slurm ;;
        -libpmi2-0) echo slurm-libpmi ;;
        *) echo "slurm${name#slurm-smd}" ;;
    esac
}

# Writes each package's files to lists/NAME. Argument: deb_for or rpm_for.
share_out() {
    mkdir lists
    (cd root && find . ! -type d -printf '%P\n') | while read -r path; do
        echo "$path" >>"lists/$("$1" "$path")"
    done
}

programs() {
    find root -type f \( -name '*.so*' -o -path '*bin/*' \) "$@"
}

pack_debs() {
    share_out deb_for
    mkdir debian && echo 'Source: slurm-smd' >debian/control
    # The NVML plugin must not bring a driver to hosts that have no GPU.
    libraries=$(programs ! -name gpu_nvml.so -exec dpkg-shlibdeps -O --ignore-missing-info --warnings=0 \
        -xslurm-smd -l"$PWD/root$libdir" -l"$PWD/root$libdir/slurm" {} +)
    library=$(basename lists/slurm-smd-libslurm*)
    for list in lists/*; do
        name=${list#*/}
        mkdir -p "debs/$name/DEBIAN"
        (cd root && xargs cp --archive --parents --target-directory "../debs/$name") <"$list"
        {
            printf '%s\n' "Package: $name" 'Source: slurm-smd' "Version: $version-1" \
                "Architecture: $(dpkg --print-architecture)" 'Maintainer: root <root@localhost>' \
                "Description: $SUMMARY"
            case $name in
                slurm-smd)
                    printf '%s\n' "Depends: $library (= $version-1), ${libraries#*=}" \
                        'Conflicts: slurm-wlm-basic-plugins'
                    ;;
                # MPICH brings the distribution's copy of this file, and still needs it after an upgrade.
                "$library") echo "Replaces: ${name#slurm-smd-}, ${name#slurm-smd-}t64" ;;
                *) echo "Depends: slurm-smd (= $version-1)" ;;
            esac
        } >"debs/$name/DEBIAN/control"
        echo 'activate-noawait ldconfig' >"debs/$name/DEBIAN/triggers"
        dpkg-deb --root-owner-group --build "debs/$name" "$output"
    done
    (cd "$output" && dpkg-scanpackages . >Packages)
}

pack_rpms() {
    share_out rpm_for
    # Slurm opens PMIx only when a job asks for it, and before 23.11 by the name that pmix-devel has.
    case $version in 22.* | 23.02.*) pmix='pmix-devel' ;; *) pmix=pmix ;; esac
    {
        printf '%%global %s %%{nil}\n' debug_package __os_install_post __arch_install_post
        printf '%s\n' '%global _build_id_links none' '%global __requires_exclude ^libnvidia-ml' \
            'Name: slurm' "Version: $version" 'Release: 1' 'License: GPLv2+' "Summary: $SUMMARY" \
            "Requires: $pmix" '%description' "$SUMMARY" '%install' "cp -a $PWD/root/. %{buildroot}"
        for list in lists/*; do
            name=${list#*/}
            [ "$name" = slurm ] || printf '%s\n' "%package -n $name" "Summary: $SUMMARY" \
                "Requires: slurm = $version-1" "%description -n $name" "$SUMMARY"
            echo "%files -n $name"
            sed 's,^,/,' "$list"
        done
    } >slurm.spec
    rpmbuild -bb --define "_topdir $PWD/rpms" slurm.spec
    mv rpms/RPMS/*/*.rpm "$output"
    createrepo_c "$output"
}

# Arguments: configure's further options.
install_into_root() {
    nvml=${work%/*}/nvml
    if [ -e "$nvml/include/nvml.h" ]; then
        set -- "--with-nvml=$nvml" "$@"
        PLUGINS="$PLUGINS gpu_nvml"
    fi
    (
        cd source
        ./configure --prefix=/usr --sysconfdir=/etc/slurm --libdir="$libdir" --disable-static \
            --disable-debug --disable-sview --disable-dependency-tracking --enable-pam \
            --with-pam_dir="$libdir/security" --with-systemdsystemunitdir=/usr/lib/systemd/system \
            --with-pmix "$@"
        jobs=$(nproc)
        for folder in . contribs/pam_slurm_adopt contribs/pmi2 contribs/nss_slurm; do
            make -s -C "$folder" -j "$((jobs < 16 ? jobs : 16))"
            make -s -C "$folder" install "DESTDIR=$work/root"
        done
    )
    find root -name '*.la' -delete -o -name '*.a' -delete
    rm -rf "root$libdir/slurm/src" root/usr/share/doc
    programs -exec strip --strip-debug {} +
    # shellcheck disable=SC2086 # One word for each.
    lacking=$(printf '%s\n' $PLUGINS | while read -r it; do [ -e "root$libdir/slurm/$it.so" ] || echo "$it"; done)
    [ -z "$lacking" ] && return
    echo "the build lacks these plugins: $(echo "$lacking" | paste -sd ' ')" >&2
    echo "$work/source/config.log says what configure did not find" >&2
    return 1
}

# It always starts afresh, since a power cut leaves files that make would take for finished.
# Arguments: the tarball, its version, a folder to work in, one for the repository, configure's options.
compile() (
    tarball=$1 version=$2 work=$3 output=$4
    shift 4
    # The host may have jobs, or be the controller.
    read -r subshell _ </proc/self/stat
    renice -n 19 -p "$subshell" >/dev/null
    echo 1000 >/proc/self/oom_score_adj
    rm -rf "$work"
    mkdir -p "$work/source"
    cd "$work"
    tar --extract --file "$tarball" --directory source --strip-components 1 --no-same-owner
    found=$(awk '$1 == "Version:" { print $2 }' source/META)
    [ "$found" = "$version" ] || { echo "$tarball holds Slurm $found" >&2 && exit 1; }
    if [ -e /etc/debian_version ]; then
        libdir=/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH) pack=pack_debs
    else
        libdir=/usr/lib64 pack=pack_rpms
    fi
    install_into_root "$@"
    "$pack"
    cd "$output"
    sums=$(find . -type f -printf '%P\0' | sort -z | xargs -0 sha256sum)
    printf '# slurmforge packages, format 1\n%s\n' "$sums" >SHA256SUMS
    rm -rf "$work"
)
