# shellcheck shell=sh
# Prints those of the packages that the host neither has nor can get. Changes nothing.
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT

for package; do
    ! rpm -q --quiet --whatprovides "$package" || continue
    # A repository that does not answer proves nothing.
    offers=$(dnf -qy "--setopt=cachedir=$scratch" '--setopt=*.skip_if_unavailable=0' \
        repoquery --whatprovides "$package") || exit 0
    [ -n "$offers" ] || echo "$package"
done
