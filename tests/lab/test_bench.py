"""bench reaches the ceiling of a link of known rate, and checks the data that it moves."""

import json
import shlex
from pathlib import Path
from typing import Any

import pytest

from lab import hosts
from lab.guest import Guest
from lab.link import Link

pytestmark = pytest.mark.usefixtures("attempt")
every_verb = pytest.mark.parametrize("verb", ["write", "read", "send"])


def bench(guest: Guest, wiregap: Path, arguments: str) -> Any:
    result = guest.shell.run(f"{shlex.quote(str(wiregap))} bench {arguments} --transport verbs --json -")
    (measurement,) = json.loads(result.output())["measurements"]
    return measurement


@every_verb
@pytest.mark.parametrize("usage", ["--qps 2", "--completion event"])
def test_fills_a_shaped_link(wiregap: Path, guest: Guest, verb: str, usage: str) -> None:
    guest.connect([Link(50)] * 2)
    measurement = bench(guest, wiregap, f"{verb} {usage} --size 64K --duration 2s --link-rate 50Mb/s")
    assert 0.95 <= measurement["bytes_per_s"] / measurement["ceiling_bytes_per_s"] <= 1.005
    assert measurement["verified"] is True


@every_verb
def test_splits_a_message_above_the_ports_largest(wiregap: Path, guest: Guest, verb: str) -> None:
    guest.connect([Link()] * 2)
    measurement = bench(guest, wiregap, f"{verb} --size 9M --iters 2")
    assert measurement["bytes"] == 9 << 20
    assert measurement["verified"] is True


def test_corruption_in_flight_ends_both_ranks(wiregap: Path) -> None:
    with hosts.connect([Link(400)] * 2) as network:
        network.corrupt_payload()
        ranks = network.run_ranks(f"{shlex.quote(str(wiregap))} bench write --transport tcp -s 1M -n 4")
    for rank in ranks:
        assert rank.code == 3, rank
        assert "wrong data" in rank.stderr
