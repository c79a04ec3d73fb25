# shellcheck shell=sh disable=SC2154 # fetch.sh sets $scratch.
# Prints what is at the URL $SF_URL.

fetch "$SF_URL" "$scratch/download" && cat "$scratch/download"
