# shellcheck shell=sh
# Lists the files of apt's one-line sources that mention $SF_URI.

grep -slF -f - /etc/apt/sources.list /etc/apt/sources.list.d/*.list <<END
$SF_URI
END
exit 0
