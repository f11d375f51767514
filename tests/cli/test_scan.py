import json
import os
import resource
import signal
import time
from typing import Any

import pytest

from cli.conftest import Program


def pairs_of(record: Any) -> set[tuple[int, int]]:
    return {(m["from"], m["to"]) for m in record["measurements"] if m["verified"] and m["bytes_per_s"] > 0}


def all_pairs(ranks: Any) -> set[tuple[int, int]]:
    return {(a, b) for a in ranks for b in ranks if a != b}


def after_a_round(program: Program) -> None:
    path, deadline = program.folder / "scan.json", time.monotonic() + 30
    while not (path.exists() and json.loads(path.read_text())["measurements"]):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("transport", ["tcp", "shm", "ucx"])
def test_every_direction_is_measured(program: Program, transport: str) -> None:
    out, _ = program.run(f"scan --ranks 3 --transport {transport} --budget 4s --fail-on problem --json r")
    record = json.loads((program.folder / "r").read_text())
    assert pairs_of(record) == all_pairs(range(3))
    assert all(m["latency_seconds"]["p50"] > 0 for m in record["measurements"])
    assert record["findings"] == [] and record["error"] is None
    assert program.run("explain r")[0] == out


def test_the_record_of_a_large_scan_opens(program: Program) -> None:
    record = json.loads(program.run("scan --ranks 2 --transport shm --budget 1s --json -")[0])
    record["measurements"] *= 70_000_000 // len(json.dumps(record["measurements"]))
    (program.folder / "r").write_text(json.dumps(record))
    assert "2 ports" in program.run("explain r")[0]
    assert json.loads(program.run("compare r r --json -")[0])["comparisons"]


def test_64_ranks_keep_a_short_budget_and_say_what_was_left(program: Program) -> None:
    record = json.loads(program.run("scan --ranks 64 --transport tcp --budget 5s --json -")[0])
    assert {pair[0] for pair in pairs_of(record)} == set(range(64))
    assert record["findings"] == []
    assert "of the 2016 pairs were not tried" in record["scan"]["summary"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_rank_is_reported_and_the_rest_completes(program: Program, how: int) -> None:
    launcher = program.start("scan --ranks 6 --transport tcp --budget 10s --timeout 6s --json scan.json")
    after_a_round(program)
    with open(f"/proc/{launcher.pid}/task/{launcher.pid}/children") as children:
        os.kill(int(children.read().split()[4]), how)
    out, err = launcher.communicate(timeout=60)
    assert launcher.returncode == 0, err
    record = json.loads((program.folder / "scan.json").read_text())
    assert [(f["rule"], f["ranks"]) for f in record["findings"]] == [("rank-lost", [4])]
    assert pairs_of(record) >= all_pairs([0, 1, 2, 3, 5])
    assert "rank-lost" in out


def test_a_rank_that_never_arrives_is_reported(program: Program) -> None:
    line = "scan --transport tcp --budget 2s --timeout 2s --fail-on problem --json scan.json"
    ranks = [program.join(line, rank, 4) for rank in (0, 1, 3)]
    assert [rank.wait(30) for rank in ranks] == [1, 1, 1]
    record = json.loads((program.folder / "scan.json").read_text())
    assert [(f["rule"], f["ranks"]) for f in record["findings"]] == [("rank-lost", [2])]
    assert pairs_of(record) == all_pairs([0, 1, 3])
    assert {port["device"] for port in record["scan"]["ports"]} == {"lo"}
    assert "did not arrive" in program.run("explain scan.json")[0]


def test_the_rounds_so_far_outlive_rank_0(program: Program) -> None:
    ranks = [program.join("scan --transport tcp --json scan.json", rank, 4) for rank in range(4)]
    after_a_round(program)
    ranks[0].kill()
    assert [rank.wait(30) for rank in ranks[1:]] == [3, 3, 3]
    assert "interrupted" in program.run("explain scan.json")[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--ranks 1", "2 ranks or more"),
        ("allreduce", "does not take 'allreduce'"),
        ("--transport tcp --device nowhere0", "no host has a tcp device 'nowhere0'"),
        ("--transport tcp --mtu 1024", "applies only to verbs"),
    ],
)
def test_bad_usage_is_named(program: Program, options: str, words: str) -> None:
    assert words in program.run(f"scan {options}", code=2)[1]


def test_a_soft_limit_on_descriptors_does_not_bound_the_ranks(program: Program) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    line = "scan --transport tcp --ranks 24 --budget 1s"
    job = program.start(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, hard)))
    assert job.wait(60) == 0, job.communicate()
