# shellcheck shell=sh
# Prints the versions of Slurm that the repositories offer, each as "offer VERSION", and the one
# that the package manager would pick as "default VERSION". It uses the lists that the host has.
# With an argument, it fetches new ones into a temporary folder.
if [ -n "${1-}" ]; then
    lists=$(mktemp -d) && chmod 755 "$lists" || exit
    trap 'rm -rf "$lists"' EXIT
fi

if command -v apt-cache >/dev/null; then
    if [ -n "${1-}" ]; then
        set -- -o "Dir::State::lists=$lists" -o "Dir::Cache=$lists"
        apt-get -qq "$@" update >&2
    fi
    apt-cache "$@" policy slurmd slurm-smd-slurmd | awk '
        $1 == "Candidate:" && $2 != "(none)" { print "default", $2 }
        /^ (\*\*\*|   ) [0-9]/ { print "offer", $(NF - 1) }'
else
    if [ -n "${1-}" ]; then set -- "--setopt=cachedir=$lists"; else set -- --cacheonly; fi
    dnf -q "$@" --disableexcludes=main repoquery --qf 'offer %{version}\n' slurm-slurmd slurm-slurmd-ohpc
fi
