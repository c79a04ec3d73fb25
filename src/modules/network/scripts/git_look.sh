# shellcheck shell=sh
# git_look.sh DEST REMOTE: prints the commit, the branch, the remote's URL and the modified files,
# with NULs between them. Prints nothing if there is no checkout.

if ! command -v git >/dev/null; then
    echo "the host has no git: install it first" >&2
    exit 127
fi
[ -e "$1/.git" ] || exit 0
cd -- "$1" || exit
git rev-parse --quiet --verify HEAD
printf '\0'
git symbolic-ref --quiet --short HEAD
printf '\0'
git config --get "remote.$2.url"
printf '\0'
git --no-optional-locks status --porcelain --untracked-files=no
