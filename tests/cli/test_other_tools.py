"""The flags and the tables of perftest and nccl-tests."""

import json
import subprocess
from pathlib import Path
from typing import Any

import pytest

BRIEF = "--transport shm -D 0.05s"


def run(wiregap: Path, line: str, code: int = 0, text: str = "") -> subprocess.CompletedProcess[str]:
    done = subprocess.run([wiregap, *line.split()], input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == code, done.stderr
    return done


def both_readings(wiregap: Path, folder: Path, line: str) -> tuple[str, Any, Any]:
    """The table, the measurements of the record, and those that explain reads from the table."""
    table = run(wiregap, f"bench {line} --json {folder}/run.json").stdout
    read = json.loads(run(wiregap, "explain - --json -", text=table).stdout)
    return table, json.loads((folder / "run.json").read_text())["measurements"], read["measurements"]


def rates_of(measurement: Any) -> list[Any]:
    """A table has the median, or the mean if stalls have made that lower."""
    return [pytest.approx(measurement[key], rel=0.001) for key in ("bytes_per_s", "sustained_bytes_per_s")]


@pytest.mark.parametrize(
    "line",
    [
        "write -s 1K:4K",
        "read --report_gbits -F -c RC -i 1",
        "send --bidirectional",
        "fetch-add",
        "compare-swap",
    ],
)
def test_perftests_table_reads_back(wiregap: Path, tmp_path: Path, line: str) -> None:
    table, own, read = both_readings(wiregap, tmp_path, f"{line} {BRIEF} --format perftest")
    assert ("BW average[Gb/sec]" if "gbits" in line else "BW average[MiB/sec]") in table
    assert [row["bytes"] for row in read] == [m["bytes"] for m in own]
    for row, measurement in zip(read, own):
        assert row["source"] == "perftest" and row["bytes_per_s"] in rates_of(measurement)
    assert len(table.splitlines()[-2].split()) == 5


def test_perftests_latencies_read_back(wiregap: Path, tmp_path: Path) -> None:
    _, (own,), (read,) = both_readings(wiregap, tmp_path, f"pingpong {BRIEF} --format perftest")
    for key in ("min", "p50", "p99", "max"):
        assert read["seconds"][key] == pytest.approx(own["seconds"][key], rel=0.001)


@pytest.mark.parametrize("workload", ["all_reduce", "all_gather", "alltoall", "broadcast"])
def test_nccl_tests_table_has_both_placements_and_reads_back(
    wiregap: Path, tmp_path: Path, workload: str
) -> None:
    line = f"{workload} -b 48 -e 192K -f 64 -g 3 -c 1 {BRIEF} --format nccl-tests"
    table, own, read = both_readings(wiregap, tmp_path, line)
    assert [len(row.split()) for row in table.splitlines() if not row.startswith("#")] == [13] * 3
    assert len(own) == 6 and "# Avg bus bandwidth    : " in table
    for row in read:
        assert (row["workload"], row["ranks"]) == (workload.replace("_", ""), 3)
        for m in (m for m in own if m["bytes"] == row["bytes"]):
            placement = "in_place" if m["plan"]["in_place"] else "out_of_place"
            assert row[f"{placement}_bus_bytes_per_s"] / m["bus_factor"] in rates_of(m)


@pytest.mark.parametrize(
    "line, words",
    [
        ("write -m 4096", "perftest's -m is --mtu here"),
        ("write --pkey_index=1", "--pkey"),
        ("write -c UD", "give RC"),
        ("write -b -s 65536", "--bidirectional"),
        ("write -e", "--completion event"),
        ("write -o 16", "leave out perftest's -o"),
        ("allreduce -i 1M", "which multiplies"),
        ("write -w 300 --format perftest", "is a floor"),
        ("write --ranks 4 --format perftest", "is one pair"),
        ("allreduce -t 1 -g 2", "leave out nccl-tests' -t"),
        ("write -i 2", "give -d too"),
        ("write -g 2", "--use_cuda"),
        ("write --use_cuda=0 --memory host", "not both"),
        ("write node7", "--rendezvous"),
        ("write -R --transport tcp", "applies only to verbs"),
        ("write --pkey 0", "not a partition's key"),
        ("write --format nccl-tests", "is for the collectives"),
        ("allreduce --format perftest", "is for write"),
        ("allreduce -G 1", "leave out nccl-tests' -G"),
        ("allreduce -i 1", "-f, which multiplies"),
        ("allreduce -c RC", "-c: "),
        ("allreduce -g 8 --rank 0 --world 2 --rendezvous 127.0.0.1:1", "8 times as many"),
        ("fetch-add -s 64", "8 bytes"),
        ("write --provider shm --transport tcp", "libfabric"),
    ],
)
def test_what_it_does_not_take_is_refused_with_the_equivalent(wiregap: Path, line: str, words: str) -> None:
    assert words in run(wiregap, f"bench {line}", 2).stderr
