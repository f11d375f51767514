#!/bin/bash
# cut.sh PORT HOW SECONDS PERIOD COMMAND...
# Runs the command, and meanwhile cuts the switch port b<PORT> for SECONDS in every PERIOD. With a PERIOD of 0 it
# cuts once, a second after the port's traffic has begun. HOW is "carrier", which the port's driver notices, or
# "silent", which only drops the packets. Of a job's ranks only rank 0 cuts.
set -eu
port=b$1 how=$2 seconds=$3 period=$4
shift 4
[[ " $* " != *" --rank "[1-9]* ]] || exec "$@"

if [[ $how == carrier ]]; then
  tool=ip down="link set $port down" up="link set $port up"
else
  tool=bridge down="link set dev $port state 0" up="link set dev $port state 3"
fi
on_the_switch() { nsenter --target 1 --net "$tool" -force -batch -; }

# Starting a program takes the guest longer than a cut lasts, so this waits on a pipe that stays empty.
exec {never}<> <(:)
pause() { read -r -t "$1" -u "$never" || true; }

bytes_so_far() {
  local name received sent
  while read -r name received _ _ _ _ _ _ _ sent _; do
    [[ $name != "$port:" ]] || bytes=$((received + sent))
  done </proc/1/net/dev
}

cut() {
  bytes_so_far
  local before=$bytes between
  between=$(awk "BEGIN { print $period - $seconds }")
  while ((bytes < before + 200000)); do pause 0.05 && bytes_so_far; done
  [[ $period != 0 ]] || pause 1
  while true; do
    echo "$down" && pause "$seconds" && echo "$up"
    [[ $period != 0 ]] || return 0
    pause "$between"
  done
}

cut > >(on_the_switch) &
status=0
"$@" || status=$?
kill $! 2>/dev/null || true
pause 0.1
on_the_switch <<<"$up"
exit $status
