"""Every job has a token that nobody can guess, and only a process with that token joins it."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest

from cli.conftest import Program

QUICK = "bench write --transport tcp --duration 0.1s --timeout 5s"


def new_home(program: Program, name: str) -> Path:
    (program.folder / name).mkdir()
    return program.folder / name


def test_ranks_that_share_a_home_folder_race_to_make_one_token(program: Program) -> None:
    home = new_home(program, "home")
    line = "bench barrier --transport tcp -n 2 -w 1"
    for rank in [program.join(line, rank, 12, HOME=str(home)) for rank in range(12)]:
        assert "token" not in rank.communicate(timeout=30)[1] and rank.returncode == 0
    (file,) = home.iterdir()
    token = file.read_text()
    assert (file.name, file.stat().st_mode & 0o777, len(bytes.fromhex(token))) == (
        ".wiregap-token",
        0o600,
        32,
    )
    assert [rank.wait(10) for rank in [program.join(QUICK, i, 2, HOME=str(home)) for i in (0, 1)]] == [0, 0]
    assert file.read_text() == token


def test_another_home_folder_is_turned_away_and_told_what_to_run(program: Program) -> None:
    ours, theirs = new_home(program, "ours"), new_home(program, "theirs")
    root = program.join(QUICK, 0, 2, HOME=str(ours))
    stranger = program.join(QUICK, 1, 2, HOME=str(theirs))
    complaint = stranger.communicate(timeout=10)[1]
    assert stranger.returncode == 2 and root.stderr
    warning = root.stderr.readline()
    assert root.poll() is None
    line = "export WIREGAP_TOKEN=$(ssh 127.0.0.1 cat .wiregap-token)"
    for message in (complaint, warning):
        assert "their tokens differ, and this rank's comes from ~/.wiregap-token" in message
        assert message.endswith(f": {line}\n")

    stand_in = f'ssh() {{ cd {ours} && "${{@:2}}"; }}'
    token = subprocess.check_output(
        ["bash", "-c", f'{stand_in}; {line}; printf %s "$WIREGAP_TOKEN"'], text=True
    )
    told = program.join(QUICK, 1, 2, HOME=str(theirs), WIREGAP_TOKEN=token)
    assert [rank.wait(10) for rank in (told, root)] == [0, 0]


def test_the_variable_comes_before_the_file(program: Program) -> None:
    home = new_home(program, "home")
    root = program.join(QUICK, 0, 2, HOME=str(home), WIREGAP_TOKEN="ours")
    for token in ("another", ""):
        stranger = program.join(QUICK, 1, 2, WIREGAP_TOKEN=token)
        assert "give it the same value here" in stranger.communicate(timeout=10)[1]
        assert stranger.returncode == 2
    assert [rank.wait(10) for rank in (program.join(QUICK, 1, 2, WIREGAP_TOKEN="ours"), root)] == [0, 0]
    assert "comes from WIREGAP_TOKEN" in root.communicate()[1] and not any(home.iterdir())


def test_rank_0_fails_only_when_its_time_is_up(program: Program) -> None:
    root, _ = (program.join("bench write --timeout 1s", i, 2, WIREGAP_TOKEN=str(i)) for i in range(2))
    assert root.communicate(timeout=10)[1].endswith("and a process was turned away\n")
    assert root.returncode == 3


def write(file: Path, content: str, mode: int) -> None:
    file.write_text(content)
    file.chmod(mode)


@pytest.mark.parametrize(
    "make, why",
    [
        (lambda file: write(file, "x" * 64, 0o640), "is open to other users (mode 640)"),
        (lambda file: write(file, "x" * 64, 0o602), "is open to other users (mode 602)"),
        (lambda file: write(file, "\n", 0o600), "is too short"),
        (lambda file: os.mkfifo(file, 0o600), "is not a regular file"),
        (lambda file: file.symlink_to("elsewhere"), "is not a regular file"),
    ],
    ids=["readable", "writable", "empty", "pipe", "link"],
)
def test_a_token_file_that_cannot_be_trusted_is_refused_and_kept(
    program: Program, make: Callable[[Path], None], why: str
) -> None:
    file = new_home(program, "home") / ".wiregap-token"
    make(file)
    before = file.lstat()
    rank = program.join(QUICK, 0, 2, HOME=str(file.parent))
    complaint = rank.communicate(timeout=10)[1]
    assert rank.returncode == 2 and why in complaint and complaint.endswith(f"rm {file}\n")
    assert (file.lstat().st_ino, file.lstat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)


def test_without_a_home_folder_the_ranks_of_one_host_still_meet(program: Program) -> None:
    folder, missing = new_home(program, "tmp"), str(program.folder / "missing")
    ranks = [program.join(QUICK, rank, 2, HOME=missing, TMPDIR=str(folder)) for rank in range(2)]
    assert [rank.wait(10) for rank in ranks] == [0, 0]
    assert [file.name for file in folder.iterdir()] == [f"wiregap-token-{os.geteuid()}"]
    nowhere = program.join(QUICK, 0, 2, HOME=missing, TMPDIR=missing)
    assert "Give all ranks the same WIREGAP_TOKEN" in nowhere.communicate(timeout=10)[1]
    assert nowhere.returncode == 2


def test_a_job_that_wiregap_starts_makes_no_token_file(program: Program) -> None:
    home = new_home(program, "home")
    assert program.start(QUICK, env=os.environ | {"HOME": str(home)}).wait(10) == 0
    assert not any(home.iterdir())


@pytest.mark.parametrize("library", ["native", "mpi"])
def test_the_token_reaches_no_command_line_record_or_message(program: Program, library: str) -> None:
    token = "do-not-show-this-token"
    line = f"bench allreduce --transport tcp --library {library} -s 1K -D 0.2s --json r.json --html r.html"
    job = program.start(line, env=os.environ | {"WIREGAP_TOKEN": token})
    commands: set[str] = set()
    while job.poll() is None:
        listing = subprocess.run(["pgrep", "-a", "--session", str(job.pid)], capture_output=True, text=True)
        commands.update(listing.stdout.splitlines())
    assert job.returncode == 0 and len(commands) >= 3
    files = [(program.folder / name).read_text() for name in ("r.json", "r.html")]
    assert not any(token in text for text in (*commands, *files, *job.communicate()))
