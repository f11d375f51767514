#!/bin/bash
# The first process of new network, mount and process namespaces; all of it ends when this does.
# Wires $1 hosts h<i> (192.0.2.<i+1> on e0) to one bridge, then serves commands.
set -eu
export PATH=$PATH:/usr/sbin:/sbin
mkdir -p /run/netns
mount -t tmpfs netns /run/netns
ip link add switch up type bridge

for ((i = 0; i < $1; i++)); do
  ip netns add "h$i"
  ip link add "b$i" master switch up type veth peer name e0 netns "h$i"
  ip -n "h$i" addr add "192.0.2.$((i + 1))/24" dev e0
  ip -n "h$i" link set lo up
  # tbf adds its overhead once a buffer, so each buffer must be one frame.
  ip -n "h$i" link set e0 gso_max_segs 1 up
done

exec bash "$(dirname "$0")/serve.sh"
