"""A job that loses a rank ends everywhere, in time, and says which."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cli.conftest import Program

TIMEOUT = 2
SWEEP = f"--size 4K:1G --duration 0.3s --timeout {TIMEOUT}s --json record.json"
transports = pytest.mark.parametrize("transport", ["tcp", "shm", "ucx"])
signals = pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])


def wait_until_running(process: subprocess.Popen[str]) -> None:
    assert process.stdout and process.stdout.readline(), process.communicate()


def processes_of(job: subprocess.Popen[str], *pattern: str) -> list[int]:
    found = subprocess.run(
        ["pgrep", "--session", str(job.pid), "--runstates", "D,R,S,T", *pattern], capture_output=True
    )
    return [int(pid) for pid in found.stdout.split()]


def expect_failure(processes: list[subprocess.Popen[str]], words: str) -> None:
    deadline = time.monotonic() + TIMEOUT + 1
    for process in processes:
        assert words in process.communicate(timeout=deadline - time.monotonic())[1]
        assert process.returncode == 3


@transports
@signals
@pytest.mark.parametrize("victim", [0, 2])
def test_a_lost_rank_ends_the_others(program: Program, transport: str, blow: int, victim: int) -> None:
    ranks = [program.join(f"bench allreduce --transport {transport} {SWEEP}", rank, 4) for rank in range(4)]
    wait_until_running(ranks[0])
    ranks.pop(victim).send_signal(blow)
    expect_failure(ranks, f"rank {victim}")
    record = json.loads((program.folder / "record.json").read_text())
    assert record["measurements"][0]["verified"] is True
    assert victim == 0 or f"rank {victim}" in record["error"]


@transports
@signals
@pytest.mark.parametrize("victim", [0, 1])
def test_a_lost_local_rank_ends_the_job(program: Program, transport: str, blow: int, victim: int) -> None:
    job = program.start(f"bench write --transport {transport} {SWEEP}")
    wait_until_running(job)
    (pid,) = processes_of(job, "--full", f" --rank {victim} ")
    os.kill(pid, blow)
    expect_failure([job], f"rank {victim}")
    assert processes_of(job) == []


@pytest.mark.parametrize("absent", [0, 2])
def test_a_rank_that_never_arrives_is_named(program: Program, absent: int) -> None:
    present = {0, 1, 2, 3} - {absent}
    expect_failure(
        [program.join(f"diagnose --timeout {TIMEOUT}s", rank, 4) for rank in present],
        f"rank {absent} did not",
    )


@transports
@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing_behind(program: Program, transport: str, blow: int) -> None:
    before = set(Path("/dev/shm").iterdir())
    job = program.start(f"bench allreduce --ranks 4 --transport {transport} {SWEEP}")
    wait_until_running(job)
    # Ctrl-C goes to every process of the job.
    (os.killpg if blow == signal.SIGINT else os.kill)(job.pid, blow)
    job.communicate(timeout=2)
    assert job.returncode == -blow
    time.sleep(0.2 if blow == signal.SIGKILL else 0)
    assert processes_of(job) == []
    assert set(Path("/dev/shm").iterdir()) == before
    assert [path.name for path in program.folder.iterdir()] == ["record.json"]
    assert "interrupted" in json.loads((program.folder / "record.json").read_text())["error"]


def test_a_failure_keeps_the_intervals_so_far(program: Program) -> None:
    line = "bench write --transport shm --interval 50ms --duration 60s --json record.json"
    ranks = [program.join(line, rank, 2) for rank in range(2)]
    wait_until_running(ranks[0])
    ranks.pop().kill()
    expect_failure(ranks, "rank 1")
    record = json.loads((program.folder / "record.json").read_text())
    assert "rank 1" in record["error"] and record["measurements"][0]["samples"]


def test_a_job_suspended_as_a_whole_accuses_nobody(program: Program) -> None:
    job = program.start("bench write --transport tcp --size 1K:4K --duration 0.4s --timeout 1s")
    wait_until_running(job)
    os.killpg(job.pid, signal.SIGSTOP)
    time.sleep(1.5)
    os.killpg(job.pid, signal.SIGCONT)
    assert job.communicate(timeout=10)[1] == ""
    assert job.returncode == 0
