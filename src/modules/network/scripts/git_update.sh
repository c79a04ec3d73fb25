# shellcheck shell=sh
# Clones or fetches, checks out a branch, a tag or a commit, and prints the commit. An empty
# argument is one that is not given.

dest=$1 url=$2 remote=$3 kind=$4 name=$5 depth=$6 single=$7 refspec=$8 recursive=$9 force=${10}
set -e
if [ -n "${11}" ]; then umask "${11}"; fi

if [ -e "$dest/.git" ]; then
    cd -- "$dest"
    git remote set-url "$remote" "$url" 2>/dev/null || git remote add "$remote" "$url"
else
    if [ "$kind" = commit ]; then set --; else set -- --branch "$name"; fi
    git -c advice.detachedHead=false clone --quiet --origin "$remote" \
        ${depth:+"$depth"} ${single:+"$single"} "$@" -- "$url" "$dest"
    cd -- "$dest"
fi

fetch() {
    git fetch --quiet --force ${depth:+"$depth"} "$remote" "$@" ${refspec:+"$refspec"}
}

has_commit() {
    git rev-parse --quiet --verify "$name^{commit}" >/dev/null
}

case $kind in
    branch)
        fetch "+refs/heads/$name:refs/remotes/$remote/$name"
        set -- -B "$name" "refs/remotes/$remote/$name"
        ;;
    tag)
        fetch "+refs/tags/$name:refs/tags/$name"
        set -- --detach "refs/tags/$name"
        ;;
    commit)
        has_commit || fetch "$name" 2>/dev/null ||
            fetch --tags "+refs/heads/*:refs/remotes/$remote/*"
        if ! has_commit; then
            echo "the repository has no commit $name" >&2
            exit 1
        fi
        set -- --detach "$name"
        ;;
esac
git checkout --quiet ${force:+"$force"} "$@" >&2

if [ -n "$recursive" ] && [ -f .gitmodules ]; then
    git submodule --quiet sync --recursive >&2
    git submodule --quiet update --init --recursive ${force:+"$force"} >&2
fi
git rev-parse HEAD
