"""An output replaces only an empty file or an earlier output of its own kind, and no result is lost."""

import json
import os
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from cli.conftest import Program

RELEASED = Path(__file__).parent / "released"
LOG = Path(__file__).parents[1] / "readers/samples/gloo.txt"
KINDS = {"--json": "json", "--html": "html", "--csv": "csv", "--markdown": "md"}
ALL = " ".join(f"{option} r.{suffix}" for option, suffix in KINDS.items())
QUICK = "bench write --transport shm -s 4K -n 4"
# Its ranks start, and find that they have no such device.
FAILING = "bench write --transport tcp --device none"
each_kind = pytest.mark.parametrize("option", KINDS)


def files_in(program: Program) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in program.folder.iterdir() if path.is_file()}


def copy_results(program: Program) -> dict[str, bytes]:
    """Puts a good result there in every format, as the first release wrote it."""
    for suffix in KINDS.values():
        shutil.copyfile(RELEASED / f"1-write.{suffix}", program.folder / f"r.{suffix}")
    return files_in(program)


def expect_refusal(program: Program, line: str, reason: str) -> None:
    before = files_in(program)
    out, err = program.run(line, code=2)
    assert reason in err and out == ""
    assert files_in(program) == before


def expect_failure_saved(program: Program, good: dict[str, bytes], reason: str) -> None:
    files = files_in(program)
    assert {name: files.get(f"{name}.previous") for name in good} == good and len(files) == 2 * len(good)
    record = json.loads(files["r.json"])
    assert reason in record["error"] and record["measurements"] == []
    assert b"The run ended early" in files["r.html"] and b"The run ended early" in files["r.md"]
    assert files["r.csv"].count(b"\n") == 1


@pytest.mark.parametrize(
    "line, reason",
    [
        ("report --html before.json after.json", "--html would overwrite before.json, which is not a page"),
        ("explain --json a.txt b.txt", "--json would overwrite a.txt, which is not a record"),
        ("report after.json", "--html would overwrite after.html"),
        ("compare before.json after.json --csv a.txt", "--csv would overwrite a.txt"),
        ("topo --markdown notes.md", "--markdown would overwrite notes.md"),
        ("topo --json other.json", "--json would overwrite other.json"),
        ("bench write --duration 600s --json link", "--json would overwrite link"),
        ("explain before.json --json twin.json", "--json would overwrite before.json"),
        ("topo --html empty --csv empty-twin", "--html and --csv would both write to empty-twin"),
        ("topo --html new --csv dangling", "--html and --csv would both write to dangling"),
        ("topo --json loop", "Too many levels of symbolic links"),
    ],
)
def test_another_file_is_refused_before_anything_runs(program: Program, line: str, reason: str) -> None:
    folder = program.folder
    for name in ("before.json", "after.json"):
        shutil.copyfile(RELEASED / "1-write.json", folder / name)
    for name in ("a.txt", "b.txt"):
        shutil.copyfile(LOG, folder / name)
    (folder / "after.html").write_text("<!DOCTYPE html>\n<title>wiregap: my own notes</title>\n")
    (folder / "notes.md").write_text("# Notes\n\nwiregap 0.1.0 found nothing.\n\n")
    (folder / "other.json").write_text('{"format": 1, "measurements": []}')
    (folder / "empty").touch()
    (folder / "empty-twin").hardlink_to(folder / "empty")
    (folder / "twin.json").hardlink_to(folder / "before.json")
    for link, target in {"link": "a.txt", "dangling": "new", "loop": "loop"}.items():
        (folder / link).symlink_to(target)
    expect_refusal(program, line, reason)


@each_kind
def test_only_an_output_of_the_same_kind_is_replaced(program: Program, option: str) -> None:
    released = copy_results(program)
    own = f"r.{KINDS[option]}"
    for name in released.keys() - {own}:
        expect_refusal(program, f"explain {LOG} {option} {name}", f"{option} would overwrite {name}")
    # Each command's output replaces that of the one before.
    for line in (f"explain {LOG}", "topo", f"compare {LOG} {LOG}", f"report {RELEASED}/1-scan.json", QUICK):
        before = files_in(program)
        program.run(f"{line} {option} {own}")
        assert files_in(program)[own] != before[own]
    # Only the record of a run cannot be made again.
    kept = {name: text for name, text in files_in(program).items() if name not in released}
    assert kept == ({"r.json.previous": released["r.json"]} if option == "--json" else {})


def test_a_diagnosis_whose_budget_fits_nothing_keeps_the_earlier_result(program: Program) -> None:
    good = copy_results(program)
    for _ in range(2):
        program.run(f"diagnose write --transport tcp --size 1G --budget 0.1s {ALL}")
        assert {name: files_in(program).get(f"{name}.previous") for name in good} == good


@each_kind
def test_a_read_only_file_is_refused(program: Program, option: str) -> None:
    copy_results(program)
    (program.folder / f"r.{KINDS[option]}").chmod(0o444)
    expect_refusal(program, f"{QUICK} {ALL}", f"{option}: cannot write r.{KINDS[option]}: it is read-only")


@pytest.mark.parametrize("mode", [0o600, 0o664], ids=oct)
def test_a_file_keeps_its_mode(program: Program, mode: int) -> None:
    for suffix in KINDS.values():
        (program.folder / f"r.{suffix}").touch()
        (program.folder / f"r.{suffix}").chmod(mode)
    for line, code in ((QUICK, 0), (QUICK, 0), (FAILING, 2)):
        program.run(f"{line} {ALL}", code)
        assert {stat.S_IMODE(path.stat().st_mode) for path in program.folder.iterdir()} == {mode}


def test_links_stay_as_they_are(program: Program) -> None:
    good = copy_results(program)
    (program.folder / "latest.json").symlink_to("r.json")
    (program.folder / "latest.csv").symlink_to("new.csv")
    (program.folder / "backup.json").hardlink_to(program.folder / "r.json")
    program.run(f"explain {LOG} --json latest.json --csv latest.csv")
    files = files_in(program)
    assert (program.folder / "latest.json").is_symlink() and (program.folder / "latest.csv").is_symlink()
    assert b"gloo" in files["r.json"] and b"gloo" in files["new.csv"]
    assert files["backup.json"] == good["r.json"]


def test_devices_and_pipes_are_written_as_they_are(program: Program) -> None:
    os.mkfifo(program.folder / "pipe")
    job = program.start(f"{QUICK} --json pipe --html /dev/null")
    piped = subprocess.run(["cat", "pipe"], cwd=program.folder, capture_output=True, timeout=30).stdout
    assert json.loads(piped)["error"] is None and job.wait(30) == 0
    assert (program.folder / "pipe").is_fifo() and Path("/dev/null").is_char_device()


def test_a_file_behind_dev_stdout_is_appended_to(program: Program) -> None:
    log = program.folder / "job.log"
    log.write_text("earlier lines\n")
    with log.open("a") as out:
        assert program.start(f"{QUICK} --json /dev/stdout", stdout=out).wait(30) == 0
    first, _, rest = log.read_text().partition("\n")
    assert first == "earlier lines" and json.loads(rest)["error"] is None


def test_a_file_that_appears_during_the_run_is_kept(program: Program) -> None:
    line = f"{QUICK} --html r.html --json r.json"
    first = program.join(line, 0, 2)
    # Once it listens, it has checked its outputs.
    while first.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", program.port)) == 0:
                break
    (program.folder / "r.html").write_text("mine")
    program.join(line, 1, 2)
    out, err = first.communicate(timeout=30)
    assert first.returncode == 3 and "--html would overwrite r.html" in err and "4 KiB" in out
    assert files_in(program)["r.html"] == b"mine" and json.loads(files_in(program)["r.json"])["error"] is None


def test_a_run_that_measures_nothing_moves_a_good_result_aside_once(program: Program) -> None:
    good = copy_results(program)
    lonely = program.join(f"{QUICK} --timeout 1s {ALL}", 0, 2)
    assert "r.json is now in r.json.previous" in lonely.communicate(timeout=30)[1]
    assert lonely.returncode == 3
    expect_failure_saved(program, good, "rank 1 did not arrive")
    assert "previous" not in program.run(f"{FAILING} {ALL}", 2)[1]
    expect_failure_saved(program, good, "none")

    program.run(f"{QUICK} {ALL}")
    newer = {name: files_in(program)[name] for name in good}
    program.run(f"{FAILING} {ALL}", 2)
    expect_failure_saved(program, newer, "none")


def test_a_job_that_never_starts_saves_its_failure_too(program: Program) -> None:
    good = copy_results(program)
    with socket.create_server(("127.0.0.1", program.port)):
        assert program.join(f"{QUICK} {ALL}", 0, 2).wait(30) == 2
    expect_failure_saved(program, good, "in use")
    without_mpirun = os.environ | {"PATH": str(program.folder)}
    assert program.start(f"bench allreduce --library mpi {ALL}", env=without_mpirun).wait(30) == 3
    expect_failure_saved(program, good, "mpirun")


def test_a_scan_that_works_moves_nothing_aside(program: Program) -> None:
    good = copy_results(program)
    program.run(f"scan --ranks 2 --transport shm --budget 0.5s {ALL}")
    assert files_in(program).keys() == good.keys()


@pytest.mark.parametrize("occupant", ["notes", "a whole result"])
def test_what_previous_holds_is_not_lost(program: Program, occupant: str) -> None:
    whole = (RELEASED / "1-write.json").read_text()
    partial = json.dumps(json.loads(whole) | {"error": "the run was interrupted"})
    kept, moved = (occupant, whole) if occupant == "notes" else (whole, partial)
    (program.folder / "r.json.previous").write_text(kept)
    (program.folder / "r.json").write_text(moved)
    assert "is now in r.json.previous.2" in program.run(f"{FAILING} --json r.json", 2)[1]
    files = files_in(program)
    assert (files["r.json.previous"].decode(), files["r.json.previous.2"].decode()) == (kept, moved)
    assert "none" in json.loads(files["r.json"])["error"]
