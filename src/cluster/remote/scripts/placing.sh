# shellcheck shell=sh disable=SC2154,SC2115
# Goes before switch.sh. Puts the staged files in place within milliseconds, where a package manager
# takes seconds. Each folder gets one of the new files beside it, and one of links to the old.
new=.slurmforge-new old=.slurmforge-old

# Argument: a path that is about to change.
keep() {
    case " ${folders-} " in *" ${1%/*} "*) ;; *)
        folders="${folders-} ${1%/*}"
        echo "${1%/*}" >>"$stage/folders"
        rm -rf "${1%/*}/$new" "${1%/*}/$old"
        mkdir -p "${1%/*}/$new" "${1%/*}/$old"
        ;;
    esac
    if [ -e "$1" ] || [ -L "$1" ]; then ln -fP "$1" "${1%/*}/$old"; else echo "$1" >>"$stage/added"; fi
}

# Arguments: a file, and the path that it is to have.
offer() {
    keep "$2"
    cp -P --preserve=mode,timestamps "$1" "${2%/*}/$new/${2##*/}"
}

# A site may have put a wrapper in a program's place.
true_name() {
    if has_apt; then dpkg-divert --truename "$1"; else echo "$1"; fi
}

offer_staged_files() {
    : >"$stage/added"
    while read -r path; do
        case $path in
            *bin/*) offer "$stage/root$path" "$(true_name "$path")" ;;
            *) [ -d "$stage/root$path" ] || offer "$stage/root$path" "$path" ;;
        esac
    done <"$stage/files"
    # Slurm would try to load a plugin that only the old release has.
    comm -23 "$stage/old-files" "$stage/files" | grep '/slurm[^/]*/[^/]*[.]so$' >"$stage/stale" || true
    while read -r path; do keep "$path"; done <"$stage/stale"
}

# The commands come last, so that none starts on an old library.
place() {
    xargs rm -f <"$stage/stale"
    for folder in $(grep -v '/bin$' "$stage/folders") $(grep '/bin$' "$stage/folders"); do
        set -- "$folder/$new"/*
        if [ -e "$1" ] || [ -L "$1" ]; then mv -f -t "$folder" "$@"; fi
    done
}

put_back() {
    [ -e "$stage/folders" ] || return 0
    for folder in $(grep -v '/bin$' "$stage/folders") $(grep '/bin$' "$stage/folders"); do
        find "$folder/$old" -mindepth 1 -exec ln -fP -t "$folder" {} + 2>/dev/null || true
    done
    xargs rm -f <"$stage/added"
}

tidy_up() {
    [ -e "$stage/folders" ] || return 0
    while read -r folder; do rm -rf "${folder:?}/$new" "${folder:?}/$old"; done <"$stage/folders"
    rm "$stage/folders"
}
