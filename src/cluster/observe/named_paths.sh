# shellcheck shell=sh
# Prints "yes" or "no" for each path. Changes nothing.
# Arguments: Slurm's PluginDir, the files that are to go, those that are to come, Slurm's user, and
# then any number of times a kind and a path. The first three are lists with colons.
folders=$1 leaving=$2 coming=$3 user=$4
shift 4

# Slurm reads that symbol first.
is_plugin() {
    [ -f "$1" ] && grep -q plugin_type "$1" && ! ldd "$1" 2>/dev/null | grep -q '=> not found'
}

is_there() {
    case $1:$2 in
        program:* | users-program:*)
            # It may be a pattern, and Slurm then runs all that match.
            found=
            for path in $coming; do
                # shellcheck disable=SC2254
                case $path in $2) found=yes ;; esac
            done
            for path in $2; do
                case :$leaving:$coming: in *":$path:"*) continue ;; esac
                [ -e "$path" ] || continue
                [ -f "$path" ] && [ -x "$path" ] || return 1
                [ "$1" = program ] || [ -n "$(find -L "$path" -perm /011)" ] || return 1
                found=yes
            done
            [ -n "$found" ]
            ;;
        folder:*) [ -d "$2" ] ;;
        log:*)
            if [ -e "$2" ]; then path=$2; else path=${2%/*}/; fi
            [ ! -d "$2" ] && runuser -u "$user" -- test -w "$path" 2>/dev/null
            ;;
        plugin:/*) is_plugin "$2" ;;
        plugin:*)
            for folder in $folders /usr/lib64/slurm /usr/lib/slurm /usr/lib/*/slurm /usr/lib/*/slurm-wlm; do
                if [ -f "$folder/$2" ]; then is_plugin "$folder/$2"; return; fi
            done
            return 1
            ;;
    esac
}

IFS=:
while [ $# -gt 0 ]; do
    if is_there "$1" "$2"; then echo yes; else echo no; fi
    shift 2
done
