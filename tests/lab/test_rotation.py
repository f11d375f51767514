"""The slices cover every wide scenario, and consecutive commits take them in turn."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from lab.rotation import SLICE_SECONDS, SLICES, choose_slice, deal
from lab.scenarios import GUEST_MBIT, MAIN, WIDE


def git(folder: Path, *words: str) -> None:
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", "-C", str(folder), *author, *words], check=True, capture_output=True)


def commit(folder: Path) -> None:
    git(folder, "commit", "--allow-empty", "--message", "Change nothing")


def test_every_wide_scenario_is_in_exactly_one_slice() -> None:
    assert sorted(name for names in SLICES for name in names) == sorted(WIDE)
    assert not WIDE.keys() & MAIN.keys()


def test_no_slice_is_empty_or_too_long() -> None:
    for names in SLICES:
        assert 0 < sum(WIDE[name].budget_seconds for name in names) <= SLICE_SECONDS
    with pytest.raises(ValueError, match="endless"):
        deal({"brief": 1, "endless": SLICE_SECONDS + 1})


def test_a_budget_is_read_from_the_command() -> None:
    assert (WIDE["healthy-moe"].budget_seconds, MAIN["healthy-write"].budget_seconds) == (60, 20)


@pytest.mark.parametrize("name", MAIN | WIDE)
def test_a_scenario_asks_only_what_a_ci_machine_has(name: str) -> None:
    scenario = (MAIN | WIDE)[name]
    assert "nixl" not in scenario.command
    # Of two ports only one sends, unless the job is bidirectional. Of more, all send at once.
    rates = [link.mbit or 0 for link in scenario.links if link.up]
    all_send = len(rates) > 2 or "--bidirectional" in scenario.command
    assert scenario.tcp or (sum(rates) if all_send else max(rates)) <= GUEST_MBIT


def test_consecutive_commits_take_every_slice(tmp_path: Path) -> None:
    git(tmp_path, "init")
    taken = []
    for _ in SLICES:
        commit(tmp_path)
        taken.append(choose_slice("commit", tmp_path))
    assert sorted(taken) == list(range(len(SLICES)))
    assert choose_slice("commit", tmp_path) == taken[-1]


def test_shallow_clones_do_not_all_take_one_slice(tmp_path: Path) -> None:
    git(tmp_path, "init")
    taken = set()
    for number in range(10):
        commit(tmp_path)
        git(tmp_path, "clone", "--depth", "1", tmp_path.as_uri(), str(number))
        taken.add(choose_slice("commit", tmp_path / str(number)))
    assert len(taken) > 1


@pytest.mark.parametrize("choice", ["-1", str(len(SLICES)), "next", "commit"])
def test_a_slice_that_cannot_be_found_is_an_error(choice: str, tmp_path: Path) -> None:
    with pytest.raises(ValueError):
        choose_slice(choice, tmp_path / "no-repository")


def test_a_slice_adds_its_own_wide_tests_and_no_other() -> None:
    line = [sys.executable, *"-m pytest --collect-only --quiet -m wide".split(), str(Path(__file__).parent)]
    output = subprocess.check_output(line, text=True, env=os.environ | {"WIREGAP_SLICE": "3"}, timeout=60)
    collected = [line.partition("::")[2] for line in output.splitlines() if "::" in line]
    scenarios = [f"test_scenario[{name}]" for name in SLICES[3]]
    assert collected == [*scenarios, "test_a_slow_soft_roce_port_is_named"]
    assert "--slice 3" in output
