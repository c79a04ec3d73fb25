# shellcheck shell=sh
# request.sh CURL_CONFIG WGET_CONFIG WGET_URL OUTPUT DECOMPRESS: makes a request whose body is stdin.
# Prints the headers, a NUL and, without an OUTPUT file, the response's body. What may be secret
# reaches the client in files that only this user can read.

folder=$(mktemp -d) || exit
trap 'rm -rf -- "$folder"' EXIT
trap 'exit 1' HUP INT TERM
case $4 in
    '') output=$folder/response ;;
    /*) output=$4 ;;
    *) output=$PWD/$4 ;;
esac
cd -- "$folder" || exit
cat >body && : >headers && : >"$output" || exit

if command -v curl >/dev/null; then
    printf '%s' "$1" >config || exit
    curl --disable --config config --dump-header headers --output "$output"
    status=$?
elif wget --version >/dev/null 2>&1; then
    printf '%s' "$2" >config && printf '%s\n' "$3" >url || exit
    WGETRC=config wget --no-verbose --server-response --input-file=url -O "$output" 2>log
    status=$?
    sed -n 's/^  //p' log >headers
    # The server's refusals are in the headers. For the rest, a quiet wget may give no reason.
    case $status in
        0 | 6 | 8) if [ -s headers ]; then status=0; fi ;;
        4) echo "wget: network failure" >&2 ;;
    esac
    grep -v -e '^  ' -e '://' log >&2
else
    echo "the host has neither curl nor GNU wget: install one of them" >&2
    exit 127
fi

encoding=
while read -r name value; do
    case $name in
        HTTP/*) encoding= ;;
        [Cc]ontent-[Ee]ncoding:) encoding=${value%%[!a-z]*} ;;
    esac
done <headers
if [ -n "$5" ] && [ "$encoding" = gzip ] && [ "$status" = 0 ] && [ -s "$output" ]; then
    gzip -d <"$output" >"$output.plain" && mv -f -- "$output.plain" "$output"
    status=$?
fi

cat headers
printf '\0'
if [ -z "$4" ]; then cat response; fi
exit "$status"
