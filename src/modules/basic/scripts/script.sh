# shellcheck shell=sh
# script.sh NAME EXECUTABLE ARGUMENTS: runs stdin as a program. The last two are shell code.

# The home folder comes first, since /tmp often allows no programs.
folder=$(mktemp -d "$HOME/.slurmforge.XXXXXXXX" 2>/dev/null || mktemp -d) || exit 126
trap 'rm -rf -- "$folder"' EXIT
trap 'exit 143' TERM
cat >"$folder/$1" && chmod u+x "$folder/$1" || exit 126
sh -c "$2 \"\$0\" $3" "$folder/$1" </dev/null
