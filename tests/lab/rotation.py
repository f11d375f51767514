"""CI has no time for all wide scenarios, so each commit runs one slice of them."""

import itertools
import subprocess
from collections.abc import Mapping
from pathlib import Path

from lab.scenarios import WIDE

# The most that the budgets in a slice add up to. A diagnosis ends sooner once every step is decided.
SLICE_SECONDS = 80


def deal(seconds: Mapping[str, int]) -> list[list[str]]:
    """Deals the scenarios, longest first, to the fewest slices that then keep to SLICE_SECONDS.
    Neighbours in the table resemble each other, and dealing puts them in different slices."""
    if too_long := [name for name in seconds if seconds[name] > SLICE_SECONDS]:
        raise ValueError(f"the budget of {', '.join(too_long)} does not fit a slice of {SLICE_SECONDS} s")

    def cost(names: list[str]) -> int:
        return sum(seconds[name] for name in names)

    counts = itertools.count(1)
    while True:
        slices: list[list[str]] = [[] for _ in range(next(counts))]
        for name in sorted(seconds, key=lambda name: -seconds[name]):
            min(slices, key=cost).append(name)
        if max(map(cost, slices)) <= SLICE_SECONDS:
            return slices


SLICES = deal({name: scenario.budget_seconds for name, scenario in WIDE.items()})


def slice_of_commit(repository: Path) -> int:
    """Consecutive commits get consecutive slices. A shallow clone cannot count, so there the hash decides."""

    def git(*words: str) -> str:
        return subprocess.check_output(["git", "-C", str(repository), *words], text=True, timeout=30).strip()

    if git("rev-parse", "--is-shallow-repository") == "true":
        return int(git("rev-parse", "HEAD"), 16) % len(SLICES)
    return int(git("rev-list", "--count", "HEAD")) % len(SLICES)


def choose_slice(choice: str, repository: Path) -> int:
    """Takes the value of --slice, which is a number or the word "commit"."""
    if choice == "commit":
        try:
            return slice_of_commit(repository)
        except (OSError, subprocess.SubprocessError) as error:
            raise ValueError(f"git cannot name the commit, so give a slice's number ({error})") from error
    if not choice.isdecimal() or int(choice) >= len(SLICES):
        raise ValueError(f"{choice!r} is neither 'commit' nor a number from 0 to {len(SLICES) - 1}")
    return int(choice)


def describe_slice(number: int) -> list[str]:
    return [
        f"Slice {number} (of 0 to {len(SLICES) - 1}) of the wide scenarios: {', '.join(SLICES[number])}",
        f"To repeat it: /usr/bin/python3 -m pytest -m wide --slice {number}",
    ]
