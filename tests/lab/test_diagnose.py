"""Every planted fault gets its verdict, cause and factor, and healthy links raise no alarm."""

from pathlib import Path

import pytest

from lab.judge import judge
from lab.retry import Judgement, require_right_answer
from lab.rotation import SLICES
from lab.scenarios import MAIN, WIDE
from lab.setups import Setup, stage

ROTATING = [
    pytest.param(name, marks=pytest.mark.wide(slice=number))
    for number, names in enumerate(SLICES)
    for name in names
]


@pytest.mark.usefixtures("attempt")
@pytest.mark.parametrize("name", [*MAIN, *ROTATING])
def test_scenario(name: str, wiregap: Path, tries: int, request: pytest.FixtureRequest) -> None:
    scenario = (MAIN | WIDE)[name]
    setup = Setup(scenario.command, scenario.links, scenario.rating_mbit, scenario.tcp)

    def diagnose() -> Judgement:
        with stage(setup, wiregap, lambda: request.getfixturevalue("guest")) as run:
            return judge(run("diagnose", ""), scenario.expected)

    require_right_answer(diagnose, tries)
