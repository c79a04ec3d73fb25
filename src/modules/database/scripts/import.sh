# shellcheck shell=sh
# import.sh FILE COMPRESSOR ARGUMENT...: runs the statements in the file.

source=$1
compressor=$2
shift 2
if [ "$compressor" = cat ]; then
    client "$@" <"$source"
else
    # A damaged file must be found before its first statement runs.
    "$compressor" -t <"$source" || exit
    "$compressor" -d <"$source" | client "$@"
fi
