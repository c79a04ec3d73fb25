# shellcheck shell=sh
# Keeps the builds of Slurm that a host has, each a repository in PLATFORM/VERSION of the store.
# Arguments: the action, a build such as debian13-x86_64/24.11.5, then configure's options.
#   list     prints the host's "platform", its "room" in MiB, and "has BUILD" for each
#   needs    also prints "lacks NAME" for what dnf does not find, and "stray NAME" for each of the
#            host's Slurm packages that no build has
#   compile  makes the build from the tarball in the cache
#   prepare  makes the folder into which a copy's files are put
#   adopt    checks those files, and offers them to the package manager if they are for this host
action=$1 build=${2-}
store=/var/lib/slurmforge-packages cache=/var/cache/slurmforge
version=${build#*/} incoming=$store/$build.partial
set -e
umask 022

platform() (
    # shellcheck disable=SC1091
    . /etc/os-release
    # Packages for one major release of the RHEL family fit all its minor ones.
    [ -e /etc/debian_version ] || VERSION_ID=${VERSION_ID%%.*}
    echo "$ID${VERSION_ID-}-$(uname -m)" | tr -cd 'A-Za-z0-9._\n-'
)

# Argument: a version.
source_file() {
    if [ -e /etc/debian_version ]; then
        echo "/etc/apt/sources.list.d/slurmforge-slurm-$1.list"
    else
        echo "/etc/yum.repos.d/slurmforge-slurm-$1.repo"
    fi
}

is_sound() {
    (cd "$1" && sha256sum --check --strict --quiet SHA256SUMS)
}

list() {
    own=$(platform)
    echo "platform $own"
    echo "room $(df -Pm /var/cache | awk 'NR == 2 { print $4 }')"
    for folder in "$store"/*/*[0-9]; do
        name=${folder#"$store"/}
        [ "${name%/*}" != "$own" ] || grep -qsF "$folder" "$(source_file "${name#*/}")" || continue
        if is_sound "$folder" >/dev/null 2>&1; then echo "has $name"; fi
    done
}

needs() {
    if [ -e /etc/debian_version ]; then
        dpkg-query -W -f '${db:Status-Status} ${source:Package} ${Package}\n' |
            awk '$1 == "installed" && $2 == "slurm-smd" { print $3 }'
    else
        rpm -qa --qf '%{SOURCERPM} %{NAME}\n' | awk '$1 ~ /^slurm-[0-9]/ { print $2 }'
    fi | grep -Evx "$PACKAGES" | sed 's/^/stray /'
    [ ! -e /etc/debian_version ] || return 0
    # EPEL has libjwt, and CRB or PowerTools the other headers.
    for name in munge-devel pmix-devel libjwt-devel libjwt; do
        rpm -q --quiet "$name" || dnf -qy repoquery "$name" | grep -q . || echo "lacks $name"
    done
}

# Only root can write there, and the files came by SSH, so they need no signature.
offer() {
    [ "${build%/*}" = "$(platform)" ] || return 0
    file=$(source_file "$version")
    if [ -e /etc/debian_version ]; then
        echo "deb [trusted=yes] file:$store/$build ./"
    else
        # EPEL has a Slurm under the same names.
        printf '%s\n' "[slurmforge-slurm-$version]" "name=Slurm $version, built by slurmforge" \
            "baseurl=file://$store/$build" gpgcheck=0 priority=10
    fi >"$store/source"
    install -D -m 644 "$store/source" "$file~" && rm "$store/source"
    mv "$file~" "$file"
}

prepare() {
    rm -rf "$incoming"
    mkdir -p "$incoming/repodata"
}

adopt() {
    is_sound "$incoming"
    sync -f "$incoming"
    rm -rf "${store:?}/$build"
    mv "$incoming" "$store/$build"
    offer
}

case $action in
    list) list ;;
    needs) list && needs ;;
    prepare) prepare ;;
    adopt) adopt ;;
    compile)
        # A run that was killed has left its build going, which has ended by now.
        if is_sound "$store/$build" >/dev/null 2>&1; then offer && exit; fi
        shift 2
        # Between units, a process's own priority counts for nothing.
        systemctl set-property --runtime slurmforge-build.service CPUWeight=1 2>/dev/null || true
        prepare
        compile "$cache/slurm-$version.tar.bz2" "$version" "$cache/slurm-build" "$incoming" "$@"
        adopt
        ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
