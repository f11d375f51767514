"""Ctrl-C, SIGTERM and SIGHUP keep what was measured in every output, and wiregap dies by the signal."""

import csv
import fcntl
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable

import pytest

from cli.conftest import Program
from cli.test_launchers import MPIRUN
from cli.test_outputs import ALL, copy_results, expect_failure_saved

BENCH = "bench allreduce --transport tcp --size 4K --interval 50ms --duration 60s"
JOBS = {
    "bench": BENCH,
    "diagnose": "diagnose allreduce --transport tcp --size 4K --budget 5s",
    "scan": "scan --transport tcp --budget 4s",
}


def wait_until(is_done: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_a_measurement(program: Program) -> None:
    wait_until((program.folder / "r.json").exists)


def expect_results_everywhere(program: Program) -> None:
    files = {path.name: path.read_text() for path in program.folder.iterdir()}
    assert sorted(files) == ["r.csv", "r.html", "r.json", "r.md"]
    record = json.loads(files["r.json"])
    assert record["error"] == "the run was interrupted" and record["measurements"]
    assert [
        (float(row["bytes_per_s"]), row["ended_early"]) for row in csv.DictReader(files["r.csv"].splitlines())
    ] == [(m["bytes_per_s"], "true") for m in record["measurements"]]
    for report in (files["r.html"], files["r.md"]):
        assert "the run was interrupted" in report and ("Measurements" in report or "Every pair" in report)


@pytest.mark.parametrize(
    "command, blow, send",
    [
        ("bench", signal.SIGINT, os.killpg),
        ("bench", signal.SIGHUP, os.killpg),
        ("diagnose", signal.SIGTERM, os.kill),
        ("scan", signal.SIGTERM, os.killpg),
    ],
)
def test_local_ranks(program: Program, command: str, blow: int, send: Callable[[int, int], None]) -> None:
    job = program.start(f"{JOBS[command]} --ranks 4 {ALL}")
    wait_for_a_measurement(program)
    send(job.pid, blow)
    assert (job.communicate(timeout=10)[1], job.returncode) == ("", -blow)
    expect_results_everywhere(program)


@pytest.mark.parametrize(
    "command, blow", [("scan", signal.SIGINT), ("diagnose", signal.SIGHUP), ("bench", signal.SIGTERM)]
)
def test_ranks_joined_by_hand(program: Program, command: str, blow: int) -> None:
    ranks = [program.join(f"{JOBS[command]} {ALL}", rank, 3) for rank in range(3)]
    wait_for_a_measurement(program)
    # As a scheduler does, but one rank is left to find out for itself.
    for rank in (ranks[1], ranks[0]):
        rank.send_signal(blow)
    assert [rank.wait(10) for rank in ranks] == [-blow, -blow, 3]
    expect_results_everywhere(program)


def test_ranks_under_mpirun(program: Program) -> None:
    argv = [*MPIRUN, "-n", "2", str(program.path), *f"{BENCH} {ALL}".split()]
    job = subprocess.Popen(
        argv, cwd=program.folder, stdout=subprocess.DEVNULL, text=True, start_new_session=True
    )
    program.started.append(job)
    wait_for_a_measurement(program)
    job.terminate()
    job.wait(20)
    expect_results_everywhere(program)


def test_ranks_that_wiregap_starts_with_mpirun(program: Program) -> None:
    job = program.start(f"{BENCH} --library mpi {ALL}")
    wait_for_a_measurement(program)
    os.killpg(job.pid, signal.SIGTERM)
    assert (job.communicate(timeout=20)[1], job.returncode) == ("", -signal.SIGTERM)
    expect_results_everywhere(program)


def test_the_repeats_of_a_measurement_under_way_are_kept(program: Program) -> None:
    terminal, stderr = os.openpty()
    line = f"bench write --transport shm --size 4K --duration 4s {ALL}"
    job = program.start(line, stderr=stderr, env=os.environ | {"TERM": "xterm"})
    os.close(stderr)
    # The progress line says how much is left before each repeat.
    with open(terminal, "rb", buffering=0) as progress:
        shown = b""
        while shown.count(b" left") < 2:
            shown += progress.read(4096)
        job.terminate()
        assert job.wait(10) == -signal.SIGTERM
    expect_results_everywhere(program)


def test_a_full_pipe_does_not_keep_the_files_from_being_saved(program: Program) -> None:
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    job = program.start(f"{BENCH} {ALL}", stdout=writer)
    wait_for_a_measurement(program)
    job.terminate()
    assert job.wait(5) == -signal.SIGTERM
    os.close(reader)
    os.close(writer)
    expect_results_everywhere(program)


def test_an_interrupt_before_the_first_measurement_keeps_the_earlier_result(program: Program) -> None:
    good = copy_results(program)
    lonely = program.join(f"{BENCH} {ALL}", 0, 2)
    wait_until(lambda: len(os.listdir(f"/proc/{lonely.pid}/task")) > 1)
    lonely.terminate()
    assert lonely.wait(10) == -signal.SIGTERM
    expect_failure_saved(program, good, "interrupted")


def test_nohup_still_holds(program: Program) -> None:
    line = f"bench write --transport shm --size 4K --interval 50ms --duration 0.5s {ALL}"
    job = program.start(line, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    wait_for_a_measurement(program)
    os.killpg(job.pid, signal.SIGHUP)
    assert job.wait(10) == 0
