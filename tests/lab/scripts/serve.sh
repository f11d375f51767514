#!/bin/bash
# Runs batches of commands for shell.py until standard input ends.
# Request: seconds, count and each command, all ended by NUL. The commands of a batch run at once.
# Reply, for each command: a line "status stdout-bytes stderr-bytes", then those bytes.
set -eu
export PATH=$PATH:/usr/sbin:/sbin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# All hosts share this home folder, and so the token file that wiregap makes in it.
export HOME=$scratch

echo ready
while read -r -d '' seconds && read -r -d '' count; do
  pids=()
  for ((i = 0; i < count; i++)); do
    IFS= read -r -d '' command
    timeout --kill-after=2 "$seconds" bash -c "$command" </dev/null >"$scratch/$i.out" 2>"$scratch/$i.err" &
    pids+=($!)
  done
  for i in "${!pids[@]}"; do
    status=0
    wait "${pids[i]}" || status=$?
    # timeout leads a process group. Whatever is left in it would disturb the next command.
    kill -KILL -- "-${pids[i]}" 2>/dev/null || true
    out=$(stat -c %s "$scratch/$i.out") err=$(stat -c %s "$scratch/$i.err")
    echo "$status $out $err"
    head -c "$out" "$scratch/$i.out"
    head -c "$err" "$scratch/$i.err"
    rm "$scratch/$i".{out,err}
  done
done
