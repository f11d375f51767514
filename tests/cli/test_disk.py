"""disk-read and disk-write on real files, and what they must leave alone."""

import fcntl
import json
import os
import resource
import signal
import stat
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from cli.conftest import Program

SMALL = "--file-size 8M -s 64K -n 200"
Mount = Callable[[str], Path]


def record_of(program: Program, line: str) -> Any:
    return json.loads(program.run(f"{line} --json -")[0])


def rules_of(record: Any) -> list[str]:
    return [finding["rule"] for finding in record["findings"]]


def as_root(*argv: str | Path) -> str:
    done = subprocess.run(["sudo", "-n", *argv] if os.geteuid() else argv, capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"{argv[0]} needs root: {done.stderr}")
    return done.stdout.strip()


@pytest.fixture
def mount(tmp_path: Path) -> Iterator[Mount]:
    folder = tmp_path / "mounted"
    folder.mkdir()

    def with_options(options: str) -> Path:
        as_root("mount", *options.split(), "none", folder)
        return folder

    yield with_options
    if folder.is_mount():
        as_root("umount", "--lazy", folder)


@pytest.mark.parametrize("workload", ["disk-read", "disk-write"])
@pytest.mark.parametrize("options", ["", "--access random --threads 3", "--direct off --ranks 2"])
def test_each_engine_is_checked_and_the_temporary_file_goes(
    program: Program, workload: str, options: str
) -> None:
    record = record_of(program, f"bench {workload} {SMALL} --engine sync,uring {options}")
    assert [(m["workload"], m["bytes"], m["verified"]) for m in record["measurements"]] == [
        (workload, 65536, True)
    ] * 2
    assert list(program.folder.iterdir()) == []


def test_a_missing_file_is_made_at_any_size_and_kept_for_both_workloads(program: Program) -> None:
    program.run("bench disk-read --file data --file-size 10000001 -s 3M -n 7")
    (program.folder / "data").rename(program.folder / "moved")
    for workload in ("disk-read", "disk-write", "disk-read", "disk-write"):
        assert record_of(program, f"bench {workload} --file moved -s 1M -n 20")["measurements"][0]["verified"]
    assert [(file.name, file.stat().st_size) for file in program.folder.iterdir()] == [("moved", 10000001)]


def test_a_damaged_file_fails_at_its_byte(program: Program) -> None:
    program.run(f"bench disk-read --file data {SMALL}")
    with open(program.folder / "data", "r+b") as file:
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, 70000)[0] ^ 1]), 70000)
    assert "byte 70000 of the file" in program.run("bench disk-read --file data -s 8M -n 1", 3)[1]


@pytest.mark.parametrize("content", [b"", b"notes", bytes(2**20), bytes(range(256)) * 4096], ids=len)
def test_another_programs_file_is_never_written(program: Program, content: bytes) -> None:
    file = program.folder / "thesis"
    file.write_bytes(content)
    (program.folder / "link").symlink_to(file)
    for line in ("bench disk-write --file thesis", "diagnose disk-write --file link"):
        assert "wiregap did not make" in program.run(f"{line} -s 4K", 2)[1]
    assert file.read_bytes() == content


@pytest.mark.parametrize("was_written", [False, True], ids=["as made", "after disk-write"])
def test_one_changed_byte_anywhere_keeps_disk_write_away(program: Program, was_written: bool) -> None:
    size = 66 * 2**20 + 100  # more than one step of the check, and not whole sectors
    program.run(
        f"bench disk-{'write' if was_written else 'read'} --file data --file-size {size} -s 64K -n 20"
    )
    file = program.folder / "data"
    with open(file, "r+b", buffering=0) as opened:
        for offset in (0, 511, 70001, 2**22, 2**26 + 513, size - 101, size - 1, size):
            before = os.pread(opened.fileno(), 1, offset)
            os.pwrite(opened.fileno(), edit := bytes([before[0] ^ 1 if before else 10]), offset)
            changed = file.stat().st_mtime_ns
            # The part to use may end before the edit.
            assert "wiregap did not make" in program.run("bench disk-write --file data --file-size 8M", 2)[1]
            assert (os.pread(opened.fileno(), 1, offset), file.stat().st_mtime_ns) == (edit, changed)
            os.pwrite(opened.fileno(), before, offset)
        opened.truncate(size)
    program.run("bench disk-write --file data -s 64K -n 20 --ranks 2")


def test_a_leftover_file_is_removed_only_if_all_of_it_is_test_data(program: Program) -> None:
    program.run(f"bench disk-read --file whole.wiregap-draft {SMALL}")
    edited = bytearray((program.folder / "whole.wiregap-draft").read_bytes())
    edited[5000001] ^= 1
    kept = [program.folder / name for name in ("edited.wiregap-draft", "0000000a.wiregap-temporary")]
    for file in kept:
        file.write_bytes(edited)
    for option in ("--file whole", "--file edited", ""):
        program.run(f"bench disk-read {option} {SMALL}")
    assert not (program.folder / "whole.wiregap-draft").exists()
    assert all(file.read_bytes() == edited for file in kept)


def test_reads_leave_a_file_as_it_was(program: Program) -> None:
    file = program.folder / "weights"
    file.write_bytes(content := bytes(range(251)) * 20000)
    os.utime(file, (1000, 2000))
    record = record_of(program, "bench disk-read --file weights --engine sync,uring -s 1M -n 9")
    assert all(m["verified"] for m in record["measurements"])
    assert (file.stat().st_atime, file.stat().st_mtime, file.read_bytes()) == (1000, 2000, content)


def test_a_block_device_is_read_but_never_written(program: Program) -> None:
    program.run(f"bench disk-read --file data {SMALL}")
    before = (program.folder / "data").read_bytes()
    loop = as_root("losetup", "--find", "--show", program.folder / "data")
    try:
        number = os.stat(loop).st_rdev
        as_root("mknod", "-m666", program.folder / "drive", "b", str(os.major(number)), str(os.minor(number)))
        assert "is a block device" in program.run("bench disk-write --file drive", 2)[1]
        assert record_of(program, "bench disk-read --file drive -n 8")["measurements"][0]["verified"]
    finally:
        as_root("losetup", "--detach", loop)
    assert (program.folder / "data").read_bytes() == before


@pytest.mark.parametrize(
    "options, words",
    [
        ("--file short -s 1M", "too short: it has 5000 bytes"),
        ("--file short --file-size 8M", "never extended"),
        ("--file .", "is a folder"),
        ("--file pipe", "not a regular file"),
        ("--file no/such/folder", "cannot make a file in"),
        ("--file-size 1M -s 2M", "too short"),
        ("--engine sync --depth 8", "give --threads"),
        ("--engine aio", "uring"),
        ("--transport tcp", "workloads between ranks"),
    ],
)
def test_bad_input_is_named(program: Program, options: str, words: str) -> None:
    (program.folder / "short").write_bytes(bytes(5000))
    os.mknod(program.folder / "pipe", stat.S_IFIFO | 0o600)
    assert words in program.run(f"bench disk-read {options}", 2)[1]
    assert sorted(file.name for file in program.folder.iterdir()) == ["pipe", "short"]


def test_a_full_disk_is_named_and_keeps_nothing(program: Program, mount: Mount) -> None:
    folder = mount("-t tmpfs -o size=4M,mode=777")
    assert "no space left" in program.run(f"bench disk-write --file {folder}/data {SMALL}", 3)[1]
    assert list(folder.iterdir()) == []


def test_a_write_that_fails_halfway_keeps_nothing(program: Program) -> None:
    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (5 * 2**20, 5 * 2**20))

    process = program.start(f"bench disk-read --file data {SMALL}", preexec_fn=limit)
    assert "cannot write data: File too large" in process.communicate(timeout=60)[1]
    assert (process.returncode, list(program.folder.iterdir())) == (3, [])


def test_a_run_that_is_killed_while_it_makes_a_file_leaves_none(program: Program) -> None:
    def free() -> int:
        return os.statvfs(program.folder).f_bavail * os.statvfs(program.folder).f_frsize

    before, deadline = free(), time.monotonic() + 30
    process = program.start("bench disk-read --file data --file-size 2G")
    while before - free() < 2**23 and time.monotonic() < deadline:
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    assert (process.wait(), list(program.folder.iterdir())) == (-signal.SIGKILL, [])


def test_the_next_run_removes_a_temporary_file_only_if_its_run_is_gone(program: Program) -> None:
    left, used, kept, foreign = (
        program.folder / f"{stem}.wiregap-temporary" for stem in ("0000000a", "0000000b", "kept", "0000000c")
    )
    program.run(f"bench disk-read --file {kept} {SMALL}")
    for file in (left, used):
        file.write_bytes(kept.read_bytes())
    foreign.write_bytes(b"notes" * 1000)
    with open(used) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        program.run(f"bench disk-read {SMALL}")
    assert set(program.folder.iterdir()) == {used, kept, foreign}


def test_a_file_system_without_direct_io_is_named(program: Program, mount: Mount) -> None:
    line = f"bench disk-read --file {mount('-t ramfs -o mode=777')}/data {SMALL}"
    assert "ramfs, has no direct I/O" in program.run(f"{line} --direct on", 3)[1]
    record = record_of(program, line)
    assert any("goes through the page cache" in note for note in record["notes"])
    assert rules_of(record) == ["page-cache"]


def test_a_file_that_shows_nothing_of_the_drive_is_not_healthy(program: Program) -> None:
    diagnosis = record_of(program, "diagnose disk-read --file-size 4M --size 4M --depth 1 --budget 10s")[
        "diagnosis"
    ]
    assert diagnosis["verdict"] == "inconclusive"


def test_reads_from_the_page_cache_are_called_out(program: Program) -> None:
    line = f"bench disk-read --file data {SMALL} -w 200"
    assert rules_of(record_of(program, line)) == []
    (finding,) = record_of(program, f"{line} --direct off")["findings"]
    assert finding["evidence"].startswith("The page cache served 100%")


def test_one_small_read_at_a_time_is_usage_and_its_record_opens(program: Program) -> None:
    out, _ = program.run("diagnose disk-read --size 4K --depth 1 --file-size 64M --json saved")
    assert json.loads((program.folder / "saved").read_text())["diagnosis"]["verdict"] == "usage"
    verdict = next(line for line in out.splitlines() if line.startswith("Verdict"))
    assert verdict in program.run("explain saved")[0]
