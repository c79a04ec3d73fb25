# shellcheck shell=sh
# Prints "yes" or "no" for each path. Changes nothing.
# Arguments: Slurm's PluginDir, the files that do not count, and then any number of times "program",
# "folder" or "plugin" and a path. The first two are lists with colons.
folders=$1 leaving=$2
shift 2

is_there() {
    case $1:$2 in
        program:*)
            # It may be a pattern.
            found=
            for path in $2; do
                case :$leaving: in *":$path:"*) continue ;; esac
                if [ -f "$path" ] && [ -x "$path" ]; then found=yes; else return 1; fi
            done
            [ -n "$found" ]
            ;;
        folder:*) [ -d "$2" ] ;;
        plugin:/*) [ -f "$2" ] ;;
        plugin:*)
            for folder in $folders /usr/lib64/slurm /usr/lib/slurm /usr/lib/*/slurm /usr/lib/*/slurm-wlm; do
                if [ -f "$folder/$2" ]; then return; fi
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
