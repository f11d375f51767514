#!/bin/bash
# The guest's first process. Wires $ports interfaces e<i> (192.0.2.<i+1>) to one bridge, then serves commands.
set -eu
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/dev/tmp TMPDIR=/dev/tmp
ulimit -l unlimited
ip link set lo up
ip link add switch up type bridge

# Soft-RoCE in this kernel lives in one network namespace. These settings and the rules below send traffic
# between two local addresses through the interfaces, where it can be shaped, instead of through loopback.
ip rule add pref 100 lookup local
ip rule del pref 0
for setting in accept_local=1 arp_ignore=1 arp_announce=2 rp_filter=0; do
  echo "${setting#*=}" >"/proc/sys/net/ipv4/conf/all/${setting%=*}"
done

for ((i = 0; i < ${ports:?comes from the kernel command line}; i++)); do
  address=192.0.2.$((i + 1)) table=$((10 + i))
  ip -batch - <<WIRING
link add e$i mtu 4200 up type veth peer name b$i mtu 4200
link set b$i master switch up
addr add $address/24 dev e$i
route add 192.0.2.0/24 dev e$i table $table
route add throw $address table $table
rule add pref 10 iif lo from $address lookup $table
WIRING
  # One receive queue for the whole switch: per-CPU queues reorder packets, which looks like loss.
  for end in "e$i" "b$i"; do echo 1 >"/sys/class/net/$end/queues/rx-0/rps_cpus"; done
done

exec bash /dev/scripts/serve.sh <>"$(echo /dev/vport*p1)" >&0
