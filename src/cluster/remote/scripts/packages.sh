# shellcheck shell=sh
# Moves all of a host's Slurm packages to one version, up or down.
# Arguments: the action, and a release or an exact version.
#   check    downloads them to a temporary folder, and prints "lost FILE" for each plugin that they lack
#   fetch    downloads them to the package manager's cache
#   install  installs them
action=$1 version=$2
set -e
case $action in
    check | fetch | install) ;;
    *) echo "unknown action: $action" >&2 && exit 2 ;;
esac

scratch=$(mktemp -d)
chmod 755 "$scratch"
trap 'rm -rf "$scratch"' EXIT

plugins() {
    sed -n 's,.*/\([^/ ]*[.]so\)$,\1,p' | sort -u
}

unavailable() {
    echo "the repositories do not offer $1 in version $version" >&2
    exit 1
}

with_apt() {
    export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
    pattern="^([0-9]+:)?$(echo "$version" | sed 's/[.]/[.]/g')([^0-9].*)?\$"
    mkdir "$scratch/pins"
    for file in /etc/apt/preferences.d/*; do
        if [ -f "$file" ] && [ "${file##*/}" != slurmforge-slurm ]; then cp "$file" "$scratch/pins"; fi
    done
    printf 'Package: slurm* libslurm* libpam-slurm* sackd\nPin: version /%s/\nPin-Priority: 1001\n' \
        "$pattern" >"$scratch/pins/00-slurmforge"
    set -- -o "Dir::Etc::PreferencesParts=$scratch/pins" -o DPkg::Lock::Timeout=300
    if [ "$action" = check ]; then
        mkdir -p "$scratch/lists/partial" "$scratch/archives/partial"
        set -- "$@" -o "Dir::State::lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Debug::NoLocking=1
    fi
    # Another repository may be down. One that Slurm needs shows below.
    apt-get -qq "$@" update >&2 || true
    if [ "$action" = install ]; then dpkg --force-confold --configure --pending || true; fi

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

    set -- "$@" -qy --no-install-recommends --allow-downgrades --allow-change-held-packages \
        -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold
    # shellcheck disable=SC2086
    case $action in
        install) apt-get "$@" install $offers ;;
        fetch) apt-get "$@" --download-only install $offers ;;
        check)
            apt-get "$@" --download-only --reinstall --print-uris install $offers |
                sed -n "s/^'[^ ]*' \([^_]*slurm[^_]*\)_.*/\1/p" >"$scratch/names"
            (cd "$scratch/archives" && xargs apt-get "$@" download <"$scratch/names" >&2)
            for file in "$scratch"/archives/*.deb; do dpkg-deb -c "$file"; done | plugins >"$scratch/new"
            dpkg-query -L $own | plugins >"$scratch/old"
            ;;
    esac
}

with_dnf() {
    own=$(rpm -qa --qf '%{SOURCERPM} %{NAME}\n' | awk '$1 ~ /^slurm(-ohpc)?-[0-9]/ { print $2 }')
    [ -n "$own" ] || unavailable Slurm
    case $version in *.*.*) suffix=$version ;; *) suffix="$version.*" ;; esac
    set -- -qy --refresh --disableexcludes=main --setopt=install_weak_deps=False
    for package in $own; do set -- "$@" "$package-$suffix"; done
    case $action in
        install) dnf install "$@" ;;
        fetch) dnf install --downloadonly "$@" ;;
        check)
            dnf install --downloadonly "--setopt=cachedir=$scratch" "$@" >&2
            # dnf does not copy what a local repository has.
            find "$scratch" /var/lib/slurmforge-packages/*/"$version" -name '*.rpm' -exec rpm -qlp {} + 2>/dev/null |
                plugins >"$scratch/new"
            # shellcheck disable=SC2086 # one word for each package
            rpm -ql $own | plugins >"$scratch/old"
            ;;
    esac
}

if command -v apt-get >/dev/null; then with_apt; else with_dnf; fi
if [ "$action" = check ] && [ -s "$scratch/new" ]; then
    comm -23 "$scratch/old" "$scratch/new" | sed 's/^/lost /'
fi
