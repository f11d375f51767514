"""Faults that a scan must name, and nobody else with them."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pytest

from lab.guest import Guest
from lab.hosts import RENDEZVOUS_PORT, Hosts, connect
from lab.link import Link

pytestmark = pytest.mark.usefixtures("attempt")

MBIT = 500
SOUND = [Link(MBIT)] * 8


def scan(
    wiregap: Path, links: Sequence[Link], plant: Callable[[Hosts], None] = lambda _: None, options: str = ""
) -> Any:
    with connect(links) as hosts:
        hosts.offload()
        plant(hosts)
        ranks = hosts.run_ranks(f"{wiregap} scan --transport tcp --json - {options}", named=True)
        return json.loads(ranks[0].output())


def accused(record: Any) -> list[tuple[str, list[int]]]:
    return [(f["rule"], f["ranks"]) for f in record["findings"] if f["ranks"] or f["severity"] == "problem"]


def directions(finding: Any) -> list[str]:
    """No key of a finding says which direction is slow, so this looks for the two verbs in its evidence."""
    return [verb for verb in ("sends", "receives") if verb in finding["evidence"]]


def test_a_healthy_cluster_is_measured_whole_and_nobody_is_accused(wiregap: Path) -> None:
    record = scan(wiregap, SOUND, options=f"--link-rate {MBIT}Mb/s")
    assert accused(record) == []
    entries = record["measurements"]
    assert sorted((m["from"], m["to"]) for m in entries) == [
        (a, b) for a in range(8) for b in range(8) if a != b
    ]
    assert {m["round"] for m in entries} == set(range(7))
    shares = sorted(m["bytes_per_s"] / m["ceiling_bytes_per_s"] for m in entries)
    assert 0.97 < shares[len(shares) // 2] < 1.06


def test_a_slow_sender_is_named_alone(wiregap: Path) -> None:
    record = scan(wiregap, SOUND[:5] + [Link(0.9 * MBIT)] + SOUND[6:])
    assert accused(record) == [("slow-node-or-link", [5])], record["scan"]["summary"]
    assert directions(record["findings"][0]) == ["sends"]
    assert record["scan"]["exclude"] == ["node5"]


@pytest.mark.wide(slice=2)
def test_a_slow_receiver_is_named_alone(wiregap: Path) -> None:
    record = scan(wiregap, SOUND, lambda hosts: hosts.throttle_into(2, 0.9 * MBIT))
    assert accused(record) == [("slow-node-or-link", [2])], record["scan"]["summary"]
    assert "receives" in directions(record["findings"][0])


@pytest.mark.wide(slice=10)
def test_a_blocked_pair_is_named_alone(wiregap: Path) -> None:
    record = scan(wiregap, SOUND, lambda hosts: hosts.block(3, 6))
    assert accused(record) == [("unreachable-paths", [3, 6])], record["scan"]["summary"]
    assert record["scan"]["exclude"] == []
    assert sum(m["bytes_per_s"] is None for m in record["measurements"]) == 2


@pytest.mark.wide(slice=9)
def test_a_shared_uplink_accuses_no_host(wiregap: Path) -> None:
    record = scan(wiregap, SOUND, lambda hosts: hosts.split(MBIT))
    assert accused(record) == [("shared-bottleneck", [])], record["scan"]["summary"]


def test_a_cluster_below_its_rating_accuses_no_host(wiregap: Path) -> None:
    record = scan(wiregap, SOUND[:3], options=f"--link-rate {2 * MBIT}Mb/s --budget 5s")
    assert accused(record) == [("link-rate-low", [])]


@pytest.mark.wide
def test_links_that_only_the_cpu_limits_accuse_nobody(wiregap: Path) -> None:
    assert accused(scan(wiregap, [Link()] * 8)) == []


def test_changed_data_names_its_sender(wiregap: Path) -> None:
    record = scan(wiregap, SOUND[:4], Hosts.corrupt_payload, "--budget 4s")
    assert accused(record) == [("wrong-data", [0])]


def test_the_rest_completes_after_a_rank_is_killed(wiregap: Path) -> None:
    command = f"{wiregap} scan --json - --budget 8s --world 5 --rendezvous 192.0.2.1:{RENDEZVOUS_PORT} --rank"
    with connect(SOUND[:5]) as hosts:
        results = hosts.run_each(
            [f"{'timeout -s KILL 2' * (rank == 3)} {command} {rank}" for rank in range(5)]
        )
    record = json.loads(results[0].output())
    assert accused(record) == [("rank-lost", [3])]
    measured = {(m["from"], m["to"]) for m in record["measurements"] if m["bytes_per_s"]}
    assert measured >= {(a, b) for a in (0, 1, 2, 4) for b in (0, 1, 2, 4) if a != b}


@pytest.mark.wide(slice=3)
def test_a_slow_soft_roce_port_is_named(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link(20), Link(20), Link(16), Link(20)])
    record = json.loads(guest.shell.run(f"{wiregap} scan --link-rate 20Mb/s --budget 30s --json -").output())
    assert accused(record) == [("slow-node-or-link", [2])], record["scan"]["summary"]
    assert "rxe2" in record["findings"][0]["evidence"]
