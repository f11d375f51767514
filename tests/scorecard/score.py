"""From planted faults and answers to the table."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

COUNTING_FACTOR = 1.1
TIE = 1.15


@dataclass(frozen=True)
class Answer:
    verdict: str  # or "failed", where the run ended with an error
    cause: str | None
    factors: dict[str, float]  # of every cause that is called a problem


@dataclass(frozen=True)
class Outcome:
    truth: dict[str, float]  # the factor of each planted cause
    answer: Answer

    @property
    def costly(self) -> dict[str, float]:
        """A fault that cost under 10% may be named, and need not be."""
        return {cause: factor for cause, factor in self.truth.items() if factor > COUNTING_FACTOR}

    @property
    def primary(self) -> set[str]:
        """The costliest cause, or either of a near tie. The size is the user's choice, so it comes last."""
        causes = {c: f for c, f in self.costly.items() if c != "small-messages"} or self.costly
        return {cause for cause, factor in causes.items() if factor * TIE >= max(causes.values())}

    @property
    def is_right(self) -> bool:
        if self.costly:
            return self.answer.cause in self.primary and not self.is_inconclusive
        return self.answer.verdict == "healthy" or self.answer.cause in self.truth

    @property
    def is_inconclusive(self) -> bool:
        return self.answer.verdict in ("inconclusive", "failed")

    @property
    def accuses_wrongly(self) -> bool:
        return not self.answer.factors.keys() <= self.truth.keys()

    @property
    def names_all(self) -> bool:
        return self.costly.keys() <= self.answer.factors.keys()

    @property
    def mistakes(self) -> list[str]:
        """What is false in the answer. To be inconclusive is a miss on the scorecard, but no mistake."""
        answer = self.answer
        named = answer.factors.keys() | ({answer.cause} - {None, "unexplained"})
        found = [f"False accusation: {cause} was not planted." for cause in named - self.truth.keys()]
        if answer.verdict == "failed":
            found.append("The run failed.")
        if not self.is_inconclusive and not (self.is_right and self.names_all):
            found.append(
                f"The diagnosis is {answer.verdict} ({answer.cause}), but the truth is {self.truth}."
            )
        return found

    @property
    def errors(self) -> list[float]:
        found = {cause: factor for cause, factor in self.answer.factors.items() if not math.isnan(factor)}
        return [abs(found[cause] / factor - 1) for cause, factor in self.costly.items() if cause in found]


@dataclass(frozen=True)
class Figure:
    text: str
    value: float


def _share(outcomes: Sequence[Outcome], holds: Callable[[Outcome], bool]) -> Figure:
    count = sum(map(holds, outcomes))
    return Figure(f"{count} of {len(outcomes)}", count / len(outcomes) if outcomes else float("nan"))


def _median_error(outcomes: Sequence[Outcome]) -> Figure:
    error = statistics.median([error for outcome in outcomes for error in outcome.errors] or [float("nan")])
    return Figure(f"{error:.1%}", error)


def figures(outcomes: Sequence[Outcome]) -> dict[str, Figure]:
    return {
        "Right primary cause": _share([o for o in outcomes if o.costly], lambda o: o.is_right),
        "Both causes named": _share([o for o in outcomes if len(o.costly) == 2], lambda o: o.names_all),
        "A problem raised on a healthy job": _share(
            [o for o in outcomes if not o.truth], lambda o: o.accuses_wrongly
        ),
        "A cause accused that was not planted": _share(outcomes, lambda o: o.accuses_wrongly),
        "Inconclusive": _share(outcomes, lambda o: o.is_inconclusive),
        "Median error of the factor": _median_error(outcomes),
    }


# The least and the most that each figure may be.
TARGETS = {
    "idle": {
        "Right primary cause": (0.95, 1),
        "Both causes named": (1, 1),
        "A problem raised on a healthy job": (0, 0),
        "Median error of the factor": (0, 0.15),
    },
    "busy": {"A cause accused that was not planted": (0, 0), "Inconclusive": (0, 0.25)},
}


def missed_targets(machine: str, outcomes: Sequence[Outcome]) -> list[str]:
    """A figure that no scenario bears on is not a number, and misses nothing."""
    found = figures(outcomes)
    failures = [f"{machine}: a run failed" for outcome in outcomes if outcome.answer.verdict == "failed"]
    return failures + [
        f"{machine}: {name}: {found[name].text}"
        for name, (least, most) in TARGETS[machine].items()
        if found[name].value < least or found[name].value > most
    ]


def table(outcomes: dict[str, list[Outcome]]) -> str:
    columns = [figures(of_one_machine) for of_one_machine in outcomes.values()]
    rows = [["", *map(str.capitalize, outcomes)], ["---"] * (len(columns) + 1)]
    rows += [[name, *(column[name].text for column in columns)] for name in columns[0]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
