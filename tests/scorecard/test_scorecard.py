"""The scoring is strict, the scenarios are fair, and a quick subset meets the targets."""

import math
from pathlib import Path

import pytest

from lab.retry import Judgement, require_right_answer
from scorecard.faults import draw
from scorecard.score import COUNTING_FACTOR, Answer, Outcome, figures, missed_targets
from scorecard.trial import Bench, answer_in, busy_process

QUICK = [
    "tcp_stream",
    "tcp_pairs+thin_uplink",
    "ucx_stream+slow_links",
    "slow_stream+slow_links+mtu",
]
HEALTHY = Answer("healthy", None, {})
UNSURE = Answer("inconclusive", None, {})


def blames(cause: str, **factors: float) -> Answer:
    return Answer("setup", cause, factors)


@pytest.mark.parametrize(
    "truth, answer, is_right, accuses_wrongly",
    [
        ({}, HEALTHY, True, False),
        ({}, UNSURE, False, False),
        ({}, blames("mtu", mtu=2), False, True),
        ({"mtu": 2}, HEALTHY, False, False),
        ({"mtu": 2}, UNSURE, False, False),
        ({"mtu": 2}, blames("mtu", mtu=2, loss=1.2), True, True),
        ({"mtu": 1.05}, HEALTHY, True, False),
        ({"mtu": 2, "loss": 3}, blames("mtu", mtu=2, loss=3), False, False),
        ({"mtu": 2, "loss": 2.2}, blames("mtu", mtu=2, loss=2), True, False),
        ({"mtu": 2, "small-messages": 9}, blames("mtu", mtu=2), True, False),
    ],
)
def test_an_answer_is_judged(
    truth: dict[str, float], answer: Answer, is_right: bool, accuses_wrongly: bool
) -> None:
    outcome = Outcome(truth, answer)
    assert (outcome.is_right, outcome.accuses_wrongly) == (is_right, accuses_wrongly)


@pytest.mark.parametrize(
    "truth, answer, is_mistaken",
    [
        ({}, HEALTHY, False),
        ({"mtu": 2}, blames("mtu", mtu=2), False),
        ({"mtu": 2}, UNSURE, False),
        ({"mtu": 2}, HEALTHY, True),
        ({"mtu": 2}, Answer("failed", None, {}), True),
        ({"mtu": 2}, Answer("inconclusive", "unexplained", {"loss": 2}), True),
        ({"mtu": 2}, blames("mtu", mtu=2, loss=1.2), True),
        ({"mtu": 2, "loss": 3}, blames("mtu", mtu=2, loss=3), True),
        ({"mtu": 2, "loss": 3}, blames("loss", loss=3), True),
    ],
)
def test_only_a_right_answer_or_a_doubt_is_free_of_mistakes(
    truth: dict[str, float], answer: Answer, is_mistaken: bool
) -> None:
    assert bool(Outcome(truth, answer).mistakes) == is_mistaken


def test_the_figures_and_their_targets() -> None:
    outcomes = [
        Outcome({}, HEALTHY),
        Outcome({"mtu": 2}, UNSURE),
        Outcome({"mtu": 2}, blames("mtu", mtu=2.2)),
        Outcome({"mtu": 2, "loss": 4}, blames("loss", loss=2)),
    ]
    texts = [figure.text for figure in figures(outcomes).values()]
    assert texts == ["2 of 3", "0 of 1", "0 of 1", "0 of 4", "1 of 4", "30.0%"]
    assert len(missed_targets("idle", outcomes)) == 3 and missed_targets("busy", outcomes) == []
    assert missed_targets("idle", [Outcome({}, Answer("failed", None, {}))]) == ["idle: a run failed"]
    assert math.isnan(figures(outcomes[:1])["Right primary cause"].value)


def test_a_seed_fixes_the_scenarios_and_a_quarter_are_healthy() -> None:
    setups = [[scenario.job().setup for scenario in draw(seed)] for seed in (1, 1, 2)]
    assert setups[0] == setups[1] != setups[2]
    assert len({scenario.name for scenario in draw(1)}) == len(draw(1)) >= 40
    assert 4 * sum(not scenario.faults for scenario in draw(1)) == len(draw(1))


def test_every_fault_changes_its_job() -> None:
    for scenario in draw(1):
        for fault in scenario.faults:
            assert scenario.job(without=fault).setup != scenario.job().setup, scenario.name


@pytest.mark.parametrize(
    "name",
    [
        QUICK[0],
        *(pytest.param(name, marks=pytest.mark.wide(slice=6 + at)) for at, name in enumerate(QUICK[1:])),
    ],
)
def test_a_quick_subset(name: str, wiregap: Path, tries: int, request: pytest.FixtureRequest) -> None:
    (scenario,) = (drawn for drawn in draw(1) if drawn.name == name)
    bench = Bench(wiregap, lambda: request.getfixturevalue("guest"))
    truth = bench.truth(scenario)
    # A fault that seems to cost nothing would excuse an answer that overlooks it.
    assert all(factor > COUNTING_FACTOR for factor in truth.values()), truth

    def diagnose() -> Judgement:
        outcome = Outcome(truth, answer_in(bench.diagnose(scenario), scenario))
        return Judgement(outcome.mistakes, outcome.is_inconclusive, str(outcome))

    require_right_answer(diagnose, tries)
    if not scenario.faults:
        with busy_process():
            assert answer_in(bench.diagnose(scenario), scenario).factors == {}
