"""moe and --rails on shaped Soft-RoCE ports, with the ports' own counters as the witness."""

import json
import shlex
from pathlib import Path
from typing import Any

import pytest

from lab.guest import Guest
from lab.link import Link

pytestmark = pytest.mark.usefixtures("attempt")
# Eight ranks on the guest's two cores add up to 50 ms to an exchange, which only slow links hide.
MBIT = 1


def measurements(guest: Guest, wiregap: Path, line: str) -> Any:
    command = f"{shlex.quote(str(wiregap))} bench {line} --transport verbs --json -"
    return json.loads(guest.shell.run(command, 180).output())["measurements"]


@pytest.mark.parametrize(
    "counts",
    [pytest.param((4, 2), marks=pytest.mark.wide(slice=15)), pytest.param((4, 2, 1), marks=pytest.mark.wide)],
    ids=str,
)
def test_the_rate_follows_the_nics_and_the_counters_agree(
    wiregap: Path, guest: Guest, counts: tuple[int, ...]
) -> None:
    rates = {}
    for nics in counts:
        guest.connect([Link(MBIT)] * 2 * nics)
        line = f"moe --ranks 8 --nodes 2 --tokens 64 --hidden 1024 -n 3 -w 1 --link-rate {MBIT}Mb/s"
        for m in measurements(guest, wiregap, line):
            rates[m["phase"], nics] = m["bytes_per_s"]
            assert [len(port["ranks"]) for port in m["ports"]] == [4 // nics] * 2 * nics
            busiest = max(port["sent_bytes_each"] for port in m["ports"]) / m["bytes"] * m["bytes_per_s"]
            assert 0.85 <= busiest / (MBIT * 1e6 / 8 * 4096 / 4178) <= 1
            for port in m["ports"]:
                assert port["counted_bytes"] == pytest.approx(port["wire_bytes"], rel=0.05)
            assert m["counted_bytes_per_s"] == pytest.approx(m["wire_bytes_per_s"], rel=0.05)
    for (phase, nics), rate in rates.items():
        assert rate / rates[phase, counts[-1]] == pytest.approx(nics / counts[-1], rel=0.15)


@pytest.mark.parametrize("line", ["write -s 64K -D 2s", "allreduce -s 512K -n 3 -w 1"])
def test_two_rails_carry_twice_as_much(wiregap: Path, guest: Guest, line: str) -> None:
    guest.connect([Link(4)] * 4)
    (m,) = measurements(guest, wiregap, f"{line} --rails 2 --link-rate 4Mb/s")
    assert m["ceiling_bytes_per_s"] == pytest.approx(2 * 4e6 / 8 * 4096 / 4178, rel=0.002)
    assert 0.85 <= m["bytes_per_s"] / m["ceiling_bytes_per_s"] <= 1.005
    for port in (port for port in m["ports"] if port["sent_bytes"]):
        assert port["counted_bytes"] == pytest.approx(port["wire_bytes"], rel=0.05)
