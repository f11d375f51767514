"""A long run holds no more memory or descriptors at its end than soon after its start."""

import shlex
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab import hosts
from lab.guest import Guest
from lab.link import Link
from lab.shell import SCRIPTS

JOBS = [
    "write --transport verbs --register each",
    "write --transport tcp --concurrency 8 --vary 50%",
    "send --transport ucx",
    "pingpong --transport tcp --completion event",
    "allreduce --transport shm --size 1M",
    "allreduce --transport tcp --size 1M --library gloo",
    "allreduce --transport tcp --size 1M --library mpi",
    "moe --transport tcp --ranks 4 --nodes 2 --tokens 64 --hidden 1024 --phase dispatch",
    "disk-read --file-size 64M",
]
LOOKS = 40
# The record keeps each interval, and the allocator takes memory in steps.
ALLOWED_KIB = 1024


@pytest.mark.wide(slice=1)
def test_nothing_grows(
    wiregap: Path,
    guest: Guest,
    request: pytest.FixtureRequest,
    tmp_path: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    seconds = request.config.getoption("soak")
    monkeypatch.chdir(tmp_path)
    guest.connect([Link(20)] * 2)

    def watch(job: str) -> list[list[int]]:
        line = f"{shlex.quote(str(wiregap))} bench {job} --duration {seconds}s --interval {seconds / 200}s"
        watched = shlex.join(["bash", str(SCRIPTS / "watch.sh"), line, str(seconds / LOOKS)])
        if "verbs" in job:
            result = guest.shell.run(watched, 3 * seconds + 60)
        else:
            with hosts.connect([Link()]) as network:
                (result,) = network.run_each([watched], 3 * seconds + 60)
        return [[int(word) for word in look.split()] for look in result.output().splitlines()]

    with ThreadPoolExecutor(len(JOBS)) as pool:
        watches = dict(zip(JOBS, pool.map(watch, JOBS)))
    grown = []
    for job, looks in watches.items():
        quarter = len(looks) // 4
        (kib, descriptors), (later_kib, later_descriptors) = (
            map(statistics.median_high, zip(*part))
            for part in (looks[quarter : 2 * quarter], looks[-quarter:])
        )
        print(f"{job}: {kib} to {later_kib} KiB, {descriptors} to {later_descriptors} descriptors")
        assert kib and descriptors, job
        if later_kib - kib > ALLOWED_KIB or later_descriptors > descriptors:
            grown.append(job)
    assert not grown
