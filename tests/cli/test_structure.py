"""Rules of the source's layout that the compiler cannot hold us to."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"
NOT_YET_CONVERTED = ["diagnosis", "render", "compare"]
NAME = r'"(?:verbs|tcp|shm|ucx|nixl|gloo|mpi|nccl)"'
COMPARISON = re.compile(rf"(\S+)\s+[=!]=\s+{NAME}|{NAME}(?:sv?)?\s+[=!]=")
# A report's source and settings, and a reader's match, hold the words of another tool's output.
FOREIGN_TEXT = re.compile(r'(source|setting\("\w+"\)|m\[\d\])$')


def comparisons_in(code: str) -> list[str]:
    return [found[0] for found in COMPARISON.finditer(code) if not FOREIGN_TEXT.search(found[1] or "")]


def test_a_comparison_is_told_from_a_mention() -> None:
    assert comparisons_in('if (plan.transport !=\n    "shm")') and comparisons_in('"nccl" == plan.library')
    assert not comparisons_in('report.source == "gloo" && key("nccl", log)')


def test_only_the_back_ends_compare_their_names() -> None:
    found = [
        f"{path.relative_to(SOURCE)}: {comparison}"
        for path in sorted(SOURCE.rglob("*.[ch]pp"))
        if path.relative_to(SOURCE).parts[0] not in ["backend", *NOT_YET_CONVERTED]
        for comparison in comparisons_in(path.read_text())
    ]
    assert not found, "ask for an ability instead; model/abilities.hpp has them"


def test_the_parser_library_is_compiled_once() -> None:
    users = [path.name for path in SOURCE.rglob("*.[ch]pp") if "#include <CLI/" in path.read_text()]
    assert users == ["command_line.cpp"]


def test_the_measuring_half_includes_only_earlier_folders() -> None:
    order = "base model expect probe backend workload options plan readers job".split()
    for place, folder in enumerate(order):
        for path in (SOURCE / folder).rglob("*.[ch]pp"):
            included = re.findall(r'#include "(\w+)/', path.read_text())
            assert {name for name in included if (SOURCE / name).is_dir()} <= set(order[: place + 1]), path
