# shellcheck shell=sh disable=SC2154 # fetch.sh sets $scratch.
# dnf.sh ARGUMENT...: runs dnf, or yum where there is none. The URLs in $SF_URLS, one a line, are
# downloaded, and their files become the last arguments.

count=0
while IFS= read -r url; do
    [ -n "$url" ] || continue
    count=$((count + 1))
    fetch "$url" "$scratch/$count.rpm" </dev/null || exit
    set -- "$@" "$scratch/$count.rpm"
done <<END
${SF_URLS-}
END
program=$(command -v dnf || command -v dnf5 || command -v yum) || {
    echo "the host has neither dnf nor yum" >&2
    exit 127
}
"$program" "$@"
