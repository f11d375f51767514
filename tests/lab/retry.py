"""When a diagnosis may be run again."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import pytest


@dataclass(frozen=True)
class Judgement:
    """What a test makes of one answer."""

    mistakes: list[str]  # everything that the answer states and that is false
    is_inconclusive: bool
    details: str = ""  # the answer itself, for whoever reads the failure


def require_right_answer(diagnose: Callable[[], Judgement], tries: int) -> None:
    """A busy machine may keep wiregap from answering, so an inconclusive answer is tried again.
    Nothing excuses a wrong answer, so a mistake fails at once, even in an inconclusive one."""
    for attempt in range(1, tries + 1):
        judgement = diagnose()
        if judgement.mistakes:
            pytest.fail("\n".join([*judgement.mistakes, judgement.details]), pytrace=False)
        if not judgement.is_inconclusive:
            return
        warnings.warn(f"Try {attempt} of {tries} was inconclusive.\n{judgement.details}")
    pytest.fail(f"Every try was inconclusive. The last was:\n{judgement.details}", pytrace=False)
