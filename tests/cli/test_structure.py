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
