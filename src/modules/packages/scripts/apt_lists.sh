# shellcheck shell=sh
# Prints the time, and when apt's lists were last updated.

date +%s
for stamp in /var/lib/apt/periodic/update-success-stamp /var/lib/apt/lists; do
    if [ -e "$stamp" ]; then exec stat -c %Y "$stamp"; fi
done
echo 0
