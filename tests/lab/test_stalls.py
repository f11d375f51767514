"""A link that stops at times is never healthy, and a rank that is stopped accuses no link."""

import json
from pathlib import Path
from typing import Any

import pytest

from lab.hosts import RENDEZVOUS_PORT, connect
from lab.link import Cut, Link
from lab.setups import Setup, stage

pytestmark = pytest.mark.usefixtures("attempt")
wide = pytest.mark.wide

CUTS = {
    "flapping": Cut(1, 0.15, 1, silent=True),
    "flapping-carrier": Cut(1, 0.15, 1),
    "once": Cut(1, 2, silent=True),
    "once-carrier": Cut(1, 2),
}


def cases(*always: str) -> list[Any]:
    return [
        pytest.param(
            transport == "tcp",
            cut,
            id=f"{transport}-{name}",
            marks=[wide] * (f"{transport}-{name}" not in always),
        )
        for transport in ("tcp", "verbs")
        for name, cut in CUTS.items()
    ]


def run(wiregap: Path, request: pytest.FixtureRequest, verb: str, setup: Setup) -> Any:
    with stage(setup, wiregap, lambda: request.getfixturevalue("guest")) as start:
        return start(verb, "")


def problems(record: Any) -> list[tuple[str, list[int]]]:
    return [(f["rule"], f["ranks"]) for f in record["findings"] if f["severity"] == "problem"]


@pytest.mark.parametrize("tcp, cut", cases("tcp-flapping", "verbs-once"))
def test_a_cut_link_is_diagnosed(wiregap: Path, request: pytest.FixtureRequest, tcp: bool, cut: Cut) -> None:
    mbit = 400 if tcp else 30
    record = run(
        wiregap, request, "diagnose", Setup("write", [Link(mbit)] * 2, mbit, tcp, offload=tcp, cut=cut)
    )
    diagnosis = record["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["cause"]) == ("setup", "stalls"), diagnosis["summary"]
    assert problems(record) == [("stalls", [0, 1] if cut.silent else [1])]
    assert diagnosis["achieved_bytes_per_s"] < 0.9 * diagnosis["possible_bytes_per_s"]


@pytest.mark.parametrize("tcp, cut", cases("tcp-flapping"))
def test_a_scan_names_the_host_of_a_cut_link(
    wiregap: Path, request: pytest.FixtureRequest, tcp: bool, cut: Cut
) -> None:
    mbit = 200 if tcp else 20
    setup = Setup("", [Link(mbit)] * 4, mbit, tcp, offload=tcp, cut=cut)
    record = run(wiregap, request, "scan", setup)
    ((rule, ranks),) = problems(record)
    assert rule == "stalls"
    # One silent outage meets one pair, and nothing tells which of its ends was cut.
    assert ranks == [1] or (cut == CUTS["once"] and 1 in ranks and len(ranks) == 2)
    assert record["scan"]["exclude"] == (["node1"] if tcp and ranks == [1] else [])


@wide
def test_bench_names_an_outage_that_its_median_hides(wiregap: Path, request: pytest.FixtureRequest) -> None:
    steady, cut = (
        run(
            wiregap,
            request,
            "bench",
            Setup("write --duration 5s", [Link(400)] * 2, 400, True, offload=True, cut=cut),
        )
        for cut in (None, CUTS["once"])
    )
    assert problems(steady) == [] and problems(cut) == [("stalls", [0, 1])]
    (measurement,) = cut["measurements"]
    assert measurement["sustained_bytes_per_s"] < 0.7 * measurement["bytes_per_s"]


def test_a_rank_that_is_stopped_accuses_no_link(wiregap: Path) -> None:
    stop = "while sleep 0.7 && kill -STOP $! 2>/dev/null; do sleep 0.3; kill -CONT $!; done; wait $!"
    job = f"--world 2 --rendezvous 192.0.2.1:{RENDEZVOUS_PORT}"
    line = f"{wiregap} diagnose write --transport tcp --link-rate 200Mb/s --budget 8s --json - {job}"
    with connect([Link(200)] * 2) as hosts:
        first, _ = hosts.run_each([f"{line} --rank 0", f"{line} --rank 1 & {stop}"])
    record = json.loads(first.output())
    assert problems(record) == []
    diagnosis = record["diagnosis"]
    assert (diagnosis["verdict"], diagnosis["cause"]) == ("inconclusive", "unexplained")
    # The step that decides names the rank that was stopped, and the stalls say that it was not running.
    (step,) = (
        step for step in diagnosis["steps"] if step["evidence"] and step["evidence"] in diagnosis["summary"]
    )
    assert (step["layer"], step["ranks"]) == ("unexplained", [1]), diagnosis["summary"]
    assert 1 in {stall["off_core_rank"] for m in record["measurements"] for stall in m["stalls"]}
