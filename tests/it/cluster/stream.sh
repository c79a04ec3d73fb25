#!/bin/bash
# Runs a command once a second, or every $PERIOD milliseconds, until /tmp/stream/end is there. It logs
# how each run went and how many milliseconds it took.
# Arguments: the log's name, then the command.
exec >>"/tmp/stream/$1.log" 2>&1
shift
period=${PERIOD:-999}
until [ -e /tmp/stream/end ]; do
    began=${EPOCHREALTIME/./}
    if "$@" >/dev/null; then outcome=passed; else outcome=FAILED; fi
    took=$(((${EPOCHREALTIME/./} - began) / 1000))
    echo "$outcome $took"
    ((took >= period)) || sleep "0.$(printf %03d $((period - took)))"
done
