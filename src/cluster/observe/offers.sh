# shellcheck shell=sh
# Prints the versions of Slurm that the repositories offer, each as "offer VERSION", and the one
# that the package manager would pick as "default VERSION". It changes nothing on the host.
# Arguments: "fetch" for new lists or else "", the package's name for apt and for dnf, then each
# repository that is still to be added, as "URL SUITE COMPONENT...".
fetches=$1 deb=$2 rpm=$3
shift 3
lists=$(mktemp -d) && chmod 755 "$lists" || exit
trap 'rm -rf "$lists"' EXIT

apt_offers() {
    apt-cache "$@" policy "$deb" | awk '
        $1 == "Candidate:" && $2 != "(none)" { print "default", $2 }
        /^ (\*\*\*|   ) [0-9]/ { print "offer", $(NF - 1) }'
}

fetched_apt_offers() {
    set -- -o "Dir::State::lists=$lists" -o "Dir::Cache=$lists" "$@"
    apt-get -qq -o APT::Update::Error-Mode=any "$@" update >&2
    status=$?
    apt_offers "$@"
    return $status
}

dnf_offers() {
    dnf -q "$@" --disableexcludes=main repoquery --qf 'offer %{version}\n' "$rpm"
}

# The host has no key for these yet. Only version numbers are read: the installation verifies.
if [ -e /etc/debian_version ]; then
    if [ -n "$fetches" ]; then fetched_apt_offers; else apt_offers; fi
    for repository; do
        echo "deb [trusted=yes] $repository" >"$lists/own.list"
        mkdir -p "$lists/none"
        fetched_apt_offers -o "Dir::Etc::SourceList=$lists/own.list" \
            -o "Dir::Etc::SourceParts=$lists/none" || echo "unreadable ${repository%% *}"
    done
else
    if [ -n "$fetches" ]; then dnf_offers "--setopt=cachedir=$lists"; else dnf_offers --cacheonly; fi
    for repository; do
        dnf_offers "--setopt=cachedir=$lists" "--repofrompath=own,${repository%% *}" --repo=own \
            --setopt=own.skip_if_unavailable=0 || echo "unreadable ${repository%% *}"
    done
fi
