#!/bin/bash
# Runs a command once a second until /tmp/stream/end is there, and logs how each run went and how many
# milliseconds it took. Arguments: the log's name, then the command.
exec >>"/tmp/stream/$1.log" 2>&1
shift
until [ -e /tmp/stream/end ]; do
    began=${EPOCHREALTIME/./}
    if "$@" >/dev/null; then outcome=passed; else outcome=FAILED; fi
    took=$(((${EPOCHREALTIME/./} - began) / 1000))
    echo "$outcome $took"
    ((took >= 1000)) || sleep "0.$(printf %03d $((999 - took)))"
done
