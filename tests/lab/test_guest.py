"""The scenarios mean something only if the guest does what they ask."""

import json
import shlex
from pathlib import Path

from lab.guest import Guest
from lab.link import Link
from lab.shell import Result


def test_commands_keep_their_status_and_streams_apart(guest: Guest) -> None:
    results = guest.shell.run_together(["echo late; sleep 60", "printf %99999s; echo no >&2; exit 3"], 5)
    assert results == [Result(124, "late\n", ""), Result(3, " " * 99999, "no\n")]


def test_nothing_is_left_of_earlier_links(guest: Guest) -> None:
    guest.connect([Link(10, loss_percent=1)] * 3)
    guest.connect([Link(up=False), Link()])
    states = guest.shell.run("cat /sys/class/infiniband/*/ports/1/state").output()
    assert states.splitlines() == ["1: DOWN", "4: ACTIVE"]
    assert "netem" not in guest.shell.run("tc qdisc show dev e1").output()


def test_topo_lists_soft_roce_ports_as_their_drivers_do(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link(), Link(up=False)])
    record = json.loads(guest.shell.run(f"{shlex.quote(str(wiregap))} topo --json -").output())
    up, down = (nic["ports"][0] for nic in record["hosts"][0]["nics"])
    assert (up["active"], up["link_layer"], up["mtu"], up["interface"]) == (True, "Ethernet", 4096, "e0")
    assert down["active"] is False and any(gid["v2"] for gid in up["gids"])
    assert record["findings"] == []
