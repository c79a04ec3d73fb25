# shellcheck shell=sh disable=SC2154 # fetch.sh sets $scratch.
# Makes rpm trust the key on stdin.

cat >"$scratch/key" && rpm --import "$scratch/key"
