"""Links with no rating are held to each other, and healthy ones of any rate raise no problem."""

import json
from pathlib import Path

import pytest

from lab.hosts import connect
from lab.link import Link

pytestmark = pytest.mark.usefixtures("attempt")

ONE_SLOW = [Link(1000), Link(1000), Link(100), Link(1000)]


@pytest.mark.wide
def test_one_slow_host_among_four_is_named(wiregap: Path) -> None:
    with connect(ONE_SLOW) as hosts:
        hosts.offload()
        ranks = hosts.run_ranks(f"{wiregap} diagnose allreduce --transport tcp --json -", named=True)
    record = json.loads(ranks[0].output())
    (finding,) = (f for f in record["findings"] if f["severity"] == "problem")
    assert (record["diagnosis"]["cause"], finding["ranks"]) == ("slow-node-or-link", [2])
    assert "node2" in finding["evidence"] and "sends" in finding["evidence"]


@pytest.mark.wide(slice=5)
def test_the_check_of_a_scans_finding_shows_that_finding(wiregap: Path) -> None:
    with connect(ONE_SLOW) as hosts:
        hosts.offload()
        scan = hosts.run_ranks(f"{wiregap} scan --transport tcp --json -", named=True)
        (found,) = (f for f in json.loads(scan[0].output())["findings"] if f["severity"] == "problem")
        check = found["command"].replace("wiregap", str(wiregap), 1)
        ranks = hosts.run_each([f"RANK={rank}; {check} --json - --fail-on problem" for rank in range(4)])
    (shown,) = (f for f in json.loads(ranks[0].stdout)["findings"] if f["severity"] == "problem")
    assert (shown["rule"], shown["ranks"]) == (found["rule"], found["ranks"]) == ("slow-node-or-link", [2])
    assert ranks[0].code == 1


@pytest.mark.wide
@pytest.mark.parametrize("offload", [False, True], ids=["by-frame", "offloaded"])
@pytest.mark.parametrize("mbit", range(100, 2001, 100))
def test_a_healthy_tcp_link_raises_no_problem(wiregap: Path, mbit: int, offload: bool) -> None:
    with connect([Link(mbit)] * 2) as hosts:
        if offload:
            hosts.offload()
        ranks = hosts.run_ranks(f"{wiregap} diagnose write --transport tcp --link-rate {mbit}Mb/s --json -")
    record = json.loads(ranks[0].output())
    assert [f["evidence"] for f in record["findings"] if f["severity"] == "problem"] == []
