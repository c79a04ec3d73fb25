# shellcheck shell=sh
# request.sh CURL_CONFIG WGET_CONFIG WGET_URL OUTPUT DECOMPRESS ORIGIN: makes a request whose body is
# stdin. Prints the headers, a NUL and, without an OUTPUT file, the response's body. What may be
# secret reaches the client in files that only this user can read. With an ORIGIN, wget is led
# through the redirects one by one, and no other origin gets the login headers.

ask_wget() {
    printf '%s\n' "$url" >url || exit
    WGETRC=config wget --no-verbose --server-response --input-file=url -O "$output" 2>log
    status=$?
    sed -n 's/^  //p' log >>headers
}

forget() { grep -i -v -E "^($1)" config >config.new && mv -f config.new config; }

# Prepares the next request, and fails if the last answer was no redirect.
follow() {
    code=$(sed -n 's|^  HTTP/[^ ]* \([0-9]*\).*|\1|p' log | tail -n 1)
    location=$(sed -n 's/^  [Ll][Oo][Cc][Aa][Tt][Ii][Oo][Nn]: *//p' log | tail -n 1)
    case $code:$location in 30[12378]:?*) ;; *) return 1 ;; esac
    page=${url%%[?#]*}
    path=${page#*://}
    server=${page%%://*}://${path%%/*}
    case $page in *://*/*) ;; *) page=$page/ ;; esac
    case ${location%%[/?#]*}:$location in
        ?*::*://*) url=$location ;;
        ://*) url=${url%%:*}:$location ;;
        :/*) url=$server$location ;;
        :*) url=$page$location ;;
        *) url=${page%/*}/$location ;;
    esac
    case $url in
        "$server"/* | "$1" | "$1"[/?#]*) ;;
        *) forget 'header = (authorization|cookie):' || exit ;;
    esac
    case $code in
        303) forget 'method = [^h]|body_file' ;;
        30[12]) if grep -q -x 'method = POST' config; then forget 'method|body_file'; fi ;;
    esac
}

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
    printf '%s' "$2" >config || exit
    url=$3 hops=0
    ask_wget
    while [ -n "$6" ] && [ $((hops += 1)) -le 20 ] && follow "$6"; do ask_wget; done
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
