"""Whatever breaks, a run ends in time, names the cause, keeps its results and leaves nothing behind."""

import itertools
import json
import re
import shlex
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from lab import hosts
from lab.guest import Guest
from lab.link import Link
from lab.shell import SCRIPTS, Result

PATHS = {
    "tcp": "allreduce --transport tcp",
    "shm": "allreduce --transport shm",
    "ucx": "allreduce --transport ucx",
    "gloo": "allreduce --transport tcp --library gloo",
    "mpi": "allreduce --transport tcp --library mpi",
    "verbs": "allreduce --transport verbs",
    "mpi-shm": "allreduce --transport shm --library mpi",
    "gloo-verbs": "allreduce --transport verbs --library gloo",
    "nixl": "allreduce --transport nixl",
    "cuda": "allreduce --transport shm --memory cuda",
    "nccl": "allreduce --library nccl --ranks 2",
    "disk": "disk-read --ranks 2 --file-size 16M",
}
PHASES = ["survey", "open", "connect", "prepare", "run", "check", "close", "leave"]
SHORT, LONG = "--size 4K --iters 4", "--size 4K:256K --duration 1s"
SELDOM = {"mpi-shm", "gloo-verbs", "nixl", "cuda", "nccl", "disk"}
OPTIONAL_MODULES = {"nixl", "cuda", "nccl"}


def wide_if(is_wide: bool, *values: Any, **named: Any) -> Any:
    return pytest.param(*values, marks=[pytest.mark.wide] * is_wide, **named)


def on_paths(*paths: str) -> Any:
    return pytest.mark.parametrize("path", [wide_if(path in SELDOM, path) for path in paths])


every_path = on_paths(*PATHS)


@dataclass(frozen=True)
class Ending:
    code: int
    stdout: str
    stderr: str
    record: Any

    def expect_failure(self, cause: str) -> None:
        assert self.code == 3 and re.search(cause, self.stderr), self

    def expect_results(self) -> None:
        assert self.record["error"] and self.record["measurements"][0]["verified"], self


class Victim:
    """A job on one path: in the guest for verbs, or else on a host of two."""

    def __init__(self, wiregap: Path, path: str, place: Guest | hosts.Hosts) -> None:
        self.place = place
        # The guest is slow, and so is MPI's start.
        self.timeout = 6 if isinstance(place, Guest) else 3 if "mpi" in path else 2
        self._line = f"{shlex.quote(str(wiregap))} bench {PATHS[path]} --timeout {self.timeout}s"
        stand_ins = shlex.quote(str(wiregap.parents[1] / "fakes"))
        self._setting = f"export LD_LIBRARY_PATH={stand_ins}; " if path in ("cuda", "nccl") else ""

    def line(self, options: str) -> str:
        return f"{self._line} {options} --json out/record.json"

    def run(self, command: str, fault: str = "") -> Ending:
        witnessed = shlex.join(["bash", str(SCRIPTS / "witness.sh"), self._setting + command, fault])
        if isinstance(self.place, Guest):
            return self._ending(self.place.shell.run(witnessed))
        return self._ending(self.place.run_each([witnessed])[0])

    def _ending(self, result: Result) -> Ending:
        code, seconds, stdout, stderr, record, left, _ = result.output().split("\0")
        ending = Ending(int(code), stdout, stderr, json.loads(record or "null"))
        assert float(seconds) < self.timeout + (6 if isinstance(self.place, Guest) else 3), (seconds, ending)
        assert not left, (left, ending)
        return ending


@pytest.fixture
def victim(wiregap: Path, path: str, request: pytest.FixtureRequest) -> Iterator[Victim]:
    if path in OPTIONAL_MODULES and not (wiregap.parents[1] / f"lib/wiregap/{path}.so").exists():
        pytest.skip(f"this build has no {path} module")
    if "verbs" in path:
        guest = request.getfixturevalue("guest")
        guest.connect([Link(50)] * 2)
        yield Victim(wiregap, path, guest)
    else:
        with hosts.connect([Link()] * 2) as network:
            yield Victim(wiregap, path, network)


def blows() -> Iterator[Any]:
    """Without --wide, each path gets two blows, which together cover every phase."""
    kinds = list(itertools.product([signal.SIGKILL, signal.SIGSTOP], [0, 1]))
    for (p, path), (f, phase), (k, (blow, rank)) in itertools.product(
        *map(enumerate, (PATHS, PHASES, kinds))
    ):
        is_quick = path not in SELDOM and any(
            (n % len(PHASES), (n + p // 2) % 4) == (f, k) for n in (2 * p, 2 * p + 1)
        )
        yield wide_if(not is_quick, path, phase, blow, rank, id=f"{path}-{phase}-{blow.name}-{rank}")


@pytest.mark.parametrize("path, phase, blow, rank", blows())
def test_a_rank_is_lost(wiregap: Path, victim: Victim, phase: str, blow: int, rank: int) -> None:
    strike = f"STRIKE_CALL={['send', 'recv'][rank]} STRIKE_PHASE={phase} STRIKE_SIGNAL={blow:d}"
    ending = victim.run(
        f"LD_PRELOAD={shlex.quote(str(wiregap.parent))}/libstrike.so {strike} {victim.line(SHORT)}"
    )
    ending.expect_failure(f"rank {rank}")
    if phase == "leave":
        ending.expect_results()


@every_path
@pytest.mark.parametrize("blow", [signal.SIGINT, wide_if(True, signal.SIGTERM)], ids=lambda blow: blow.name)
def test_an_interrupt(victim: Victim, blow: int) -> None:
    # Ctrl-C goes to every process of the job.
    ending = victim.run(f"exec {victim.line(LONG)}", f"kill -{blow:d} -- {'-' * (blow == signal.SIGINT)}$JOB")
    assert ending.code == 128 + blow and "interrupted" in ending.record["error"], ending
    ending.expect_results()


DROP = "nft 'table ip cut {{ chain in {{ type filter hook input priority 0; {} drop; }}; }}'"


@on_paths("tcp", "ucx", "gloo", "nixl")
@pytest.mark.parametrize(
    "fault",
    [
        wide_if(True, "ip link set e0 down", id="down"),
        wide_if(False, DROP.format(""), id="partition"),
        wide_if(False, DROP.format(f"tcp dport != {hosts.RENDEZVOUS_PORT}"), id="data-only"),
    ],
)
def test_the_link_between_two_hosts_fails(victim: Victim, fault: str) -> None:
    line = f"{victim.line(LONG)} --device e0 --world 2 --rendezvous 192.0.2.1:{hosts.RENDEZVOUS_PORT} --rank"
    both = f"ip netns exec h1 {line} 1 & {line} 0; first=$?; wait $!; exit $((first == $? ? first : 99))"
    ending = victim.run(both, fault)
    ending.expect_failure("silent|no progress|stuck|unreachable")
    ending.expect_results()


@on_paths("verbs", "gloo-verbs", "mpi")
def test_the_link_of_a_local_job_fails(victim: Victim, path: str) -> None:
    link = "b1" if "verbs" in path else "lo"
    ending = victim.run(
        f"{victim.line(LONG)}; code=$?; ip link set {link} up; exit $code", f"ip link set {link} down"
    )
    ending.expect_failure("silent|no progress|stuck|retry")
    ending.expect_results()


@on_paths("verbs", "gloo-verbs")
@pytest.mark.parametrize("kibibytes", [4, 512])
def test_too_little_memory_may_be_locked(victim: Victim, kibibytes: int) -> None:
    ending = victim.run(f"ulimit -l {kibibytes}; setpriv --bounding-set -ipc_lock {victim.line('--size 1M')}")
    assert ending.code in (2, 3) and "memlock" in ending.stderr, ending


@on_paths("shm", "ucx", "mpi-shm", "nixl", "cuda")
def test_a_small_dev_shm_is_named_or_does_no_harm(victim: Victim) -> None:
    ending = victim.run(f"mount -t tmpfs -o size=16k small /dev/shm && {victim.line('--size 4M --iters 4')}")
    if ending.code != 0:
        ending.expect_failure("/dev/shm")


@every_path
@pytest.mark.parametrize("limit", [wide_if(n != 12, n) for n in (8, 12, 16, 20, 28, 64)])
def test_few_descriptors_are_named_or_do_no_harm(victim: Victim, limit: int) -> None:
    ending = victim.run(f"ulimit -n {limit}; {victim.line(SHORT)}")
    if ending.code != 0:
        ending.expect_failure("(?i)too many open files|ulimit -n")


@every_path
def test_a_full_disk_leaves_the_result_in_the_text(victim: Victim) -> None:
    fill = "mount -t tmpfs -o size=4k full out && head -c 4096 /dev/zero >out/filler"
    ending = victim.run(f"{fill}; {victim.line(SHORT)}; code=$?; rm out/filler; exit $code")
    ending.expect_failure("out/record.json.*No space left")
    assert re.search(r"4 KiB|\b4096 +1024\b", ending.stdout), ending


@every_path
def test_a_closed_pipe(victim: Victim) -> None:
    ending = victim.run(f"set -o pipefail; {victim.line('--size 4K:256K --duration 0.2s')} | head -1")
    ending.expect_failure("Broken pipe")
    ending.expect_results()
