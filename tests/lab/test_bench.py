"""bench reaches the ceiling of a link of known rate, and checks the data that it moves."""

import json
import shlex
import warnings
from collections.abc import Callable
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


def first_to_reach(least: float, measure: Callable[[], Any], tries: int, key: str = "bytes_per_s") -> Any:
    """Others who share the machine can truly slow a run, so a low rate is no false figure and is measured
    again. They can neither raise a rate nor change the data, so nothing else gets another try."""
    for attempt in range(1, tries + 1):
        measurement = measure()
        assert measurement["verified"] is True
        if measurement[key] >= least:
            break
        warnings.warn(f"Try {attempt} of {tries} reached {measurement[key]:.0f} of {least:.0f} B/s.")
    return measurement


@every_verb
@pytest.mark.parametrize("usage", ["--qps 2", "--completion event"])
def test_fills_a_shaped_link(wiregap: Path, guest: Guest, tries: int, verb: str, usage: str) -> None:
    guest.connect([Link(50)] * 2)
    line = f"{verb} {usage} --size 64K --duration 2s --link-rate 50Mb/s"
    measurement = first_to_reach(0.95 * 50e6 / 8 * 4096 / 4178, lambda: bench(guest, wiregap, line), tries)
    assert 0.95 <= measurement["bytes_per_s"] / measurement["ceiling_bytes_per_s"] <= 1.005


@every_verb
@pytest.mark.wide(slice=14)
def test_splits_a_message_above_the_ports_largest(wiregap: Path, guest: Guest, verb: str) -> None:
    guest.connect([Link()] * 2)
    measurement = bench(guest, wiregap, f"{verb} --size 9M --iters 2")
    assert measurement["bytes"] == 9 << 20
    assert measurement["verified"] is True


@pytest.mark.parametrize(
    "load",
    [
        "write --size 2M --concurrency 4",
        "read --size 256K --vary 50% --concurrency 4",
        "write --size 128K --concurrency 8 --threads 8 --shared-qp",
    ],
)
def test_a_load_sustains_the_link_and_no_figure_exceeds_it(wiregap: Path, guest: Guest, load: str) -> None:
    guest.connect([Link(50)] * 2)
    measurement = bench(guest, wiregap, f"{load} --duration 3s")
    payload_rate = 50e6 / 8 * 4096 / 4178
    assert 0.97 <= measurement["bytes_per_s"] / payload_rate <= 1
    assert measurement["operation"]["bytes_per_s"]["max"] <= payload_rate
    assert measurement["batch"]["bytes_per_s"]["max"] <= payload_rate
    assert measurement["verified"] is True


every_exchange = pytest.mark.parametrize("workload", ["allreduce", "allgather", "reducescatter", "alltoall"])


def share_reached(measure: Callable[[], Any], payload_rate: float, tries: int) -> float:
    measurement = first_to_reach(0.9 * payload_rate, measure, tries, "bus_bytes_per_s")
    return float(measurement["bus_bytes_per_s"] / payload_rate)


@every_exchange
@pytest.mark.parametrize("ranks", [3, pytest.param(4, marks=pytest.mark.wide)])
def test_a_collective_fills_shaped_rdma_links(
    wiregap: Path, guest: Guest, tries: int, workload: str, ranks: int
) -> None:
    guest.connect([Link(10)] * ranks)
    line = f"{workload} --ranks {ranks} -s 2M -n 3 -w 1 --link-rate 10Mb/s"
    assert 0.9 <= share_reached(lambda: bench(guest, wiregap, line), 10e6 / 8 * 4096 / 4178, tries) <= 1


@every_exchange
@pytest.mark.parametrize("ranks", [pytest.param(3, marks=pytest.mark.wide), 4])
def test_a_collective_fills_shaped_tcp_links(wiregap: Path, tries: int, workload: str, ranks: int) -> None:
    # Two cores shape no more than about 800 Mb/s in all, a frame at a time.
    line = f"bench {workload} --transport tcp -s 8M -n 5 -w 1 --link-rate 100Mb/s --json -"

    def measure() -> Any:
        with hosts.connect([Link(100)] * ranks) as network:
            record = json.loads(network.run_ranks(f"{shlex.quote(str(wiregap))} {line}")[0].output())
        return record["measurements"][0]

    assert 0.9 <= share_reached(measure, 100e6 / 8 * 1448 / 1538, tries) <= 1.03


@pytest.mark.parametrize(
    "line", ["allreduce --algo halving-doubling --ranks 3", "allreduce --completion poll", "barrier", "send"]
)
def test_gloo_runs_over_verbs(wiregap: Path, guest: Guest, line: str) -> None:
    guest.connect([Link()] * 3)
    assert bench(guest, wiregap, f"{line} --library gloo -s 64K -n 20 -w 2")["verified"] is True


def test_each_direction_has_its_own_rate(wiregap: Path) -> None:
    line = "bench send --transport tcp --bidirectional --size 1M --iters 12 --json -"
    with hosts.connect([Link(400), Link(100)]) as network:
        record = json.loads(network.run_ranks(f"{shlex.quote(str(wiregap))} {line}")[0].output())
    fast, slow = (pair["bytes_per_s"] * 8e-6 for pair in record["measurements"][0]["pairs"])
    # The fast direction's acknowledgements queue behind the slow one's data.
    assert 80 <= slow <= 100 and 1.3 * slow <= fast <= 400


def test_a_pingpong_is_half_the_round_trip(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link(delay_ms=10)] * 2)
    seconds = bench(guest, wiregap, "pingpong --iters 40")["seconds"]
    assert 0.010 <= seconds["min"] <= seconds["p50"] <= 0.013


def test_reserved_huge_pages_carry_the_data(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link()] * 2)
    runs = (
        f"{shlex.quote(str(wiregap))} bench write -s 3M -n 2 --huge-pages on --transport {name}"
        for name in ("verbs", "shm")
    )
    guest.shell.run(" && ".join(["echo 4 >/proc/sys/vm/nr_hugepages", *runs])).output()


def test_traffic_inside_one_device_is_said_to_cross_no_link(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link(10)] * 2)
    assert (
        "crosses no link" in guest.shell.run(f"{shlex.quote(str(wiregap))} bench write -d rxe0 -n 2").stderr
    )


def test_a_size_past_the_memlock_limit_is_refused(wiregap: Path, guest: Guest) -> None:
    guest.connect([Link()] * 2)
    limited = "ulimit -l 8192; setpriv --bounding-set -ipc_lock"
    result = guest.shell.run(f"{limited} {shlex.quote(str(wiregap))} bench write --size 16M")
    assert result.code == 2 and "memlock" in result.stderr and "8 MiB" in result.stderr, result


def test_corruption_in_flight_ends_both_ranks(wiregap: Path) -> None:
    with hosts.connect([Link(400)] * 2) as network:
        network.corrupt_payload()
        ranks = network.run_ranks(f"{shlex.quote(str(wiregap))} bench write --transport tcp -s 1M -n 4")
    for rank in ranks:
        assert rank.code == 3, rank
        assert "wrong data" in rank.stderr
