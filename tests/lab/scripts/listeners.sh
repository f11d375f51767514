#!/bin/bash
# Runs the command $1, and samples the listening TCP sockets of this network namespace until it ends.
# Prints the command's output, a NUL, and a line "address:port process" for each socket that was seen.
bash -c "$1" &
job=$!
seen=$(while kill -0 $job 2>/dev/null; do
  ss --no-header --listening --tcp --numeric --processes
  sleep 0.01
done | awk '{ split($6, words, "\""); print $4, words[2] }' | sort -u)
wait $job
status=$?
printf '\0%s' "$seen"
exit $status
