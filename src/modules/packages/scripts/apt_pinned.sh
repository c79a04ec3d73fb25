# shellcheck shell=sh
# Runs apt-get with the pins that a plan has yet to write. Changes nothing.
# Arguments: each such file's path below /etc/apt and its text, then "--" and apt-get's command line.
copy=$(mktemp -d) || exit
trap 'rm -rf "$copy"' EXIT
cp -RL /etc/apt/preferences /etc/apt/preferences.d "$copy" 2>/dev/null
mkdir -p "$copy/preferences.d"
while [ "$1" != -- ]; do
    printf %s "$2" >"$copy/$1"
    shift 2
done
shift
"$@" "-oDir::Etc::Preferences=$copy/preferences" "-oDir::Etc::PreferencesParts=$copy/preferences.d"
