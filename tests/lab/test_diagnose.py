"""Every planted fault gets its verdict, cause and factor, and healthy links raise no alarm."""

import math
from pathlib import Path
from typing import Any

import pytest

from lab.scenarios import MAIN, WIDE, Expected, Scenario
from lab.setups import Setup, stage


def diagnose(scenario: Scenario, wiregap: Path, request: pytest.FixtureRequest) -> Any:
    setup = Setup(scenario.command, scenario.links, scenario.rating_mbit, scenario.tcp)
    with stage(setup, wiregap, lambda: request.getfixturevalue("guest")) as run:
        return run("diagnose", "")


def mistakes(record: Any, expected: Expected) -> list[str]:
    diagnosis, found = record["diagnosis"], []
    got, wanted = (diagnosis["verdict"], diagnosis["cause"]), (expected.verdict, expected.cause)
    factors = {step["cause"]: step["factor"] for step in diagnosis["steps"]}
    accused = {finding["rule"] for finding in record["findings"] if finding["severity"] == "problem"}
    if expected.cause in accused and factors.get(expected.beside, 0) > factors[expected.cause]:
        wanted = (expected.verdict, expected.beside)
    if got != wanted:
        found.append(f"the diagnosis is {got}, not {wanted}")
    if expected.cause:
        least, most = expected.factor
        factor = max((s["factor"] for s in diagnosis["steps"] if s["cause"] == expected.cause), default=1)
        if not least <= factor <= most:
            found.append(f"the factor of {expected.cause} is {factor:.2f}, not {least:.2f} to {most:.2f}")
    else:
        found += [f"false alarm: {f['rule']}" for f in record["findings"] if f["severity"] == "problem"]
    left = diagnosis["reference_bytes_per_s"] / math.prod(step["factor"] for step in diagnosis["steps"])
    if not math.isclose(left, diagnosis["achieved_bytes_per_s"], rel_tol=1e-6):
        found.append(f"the factors lead to {left} B/s, not {diagnosis['achieved_bytes_per_s']}")
    if {measurement["verified"] for measurement in record["measurements"]} != {True}:
        found.append("not every measurement is verified")
    return found


def ladder(diagnosis: Any) -> list[str]:
    top, bottom = (diagnosis[f"{end}_bytes_per_s"] * 8e-6 for end in ("reference", "achieved"))
    steps = [f"  /{s['factor']:.3f} {s['layer']} {s['cause']}: {s['evidence']}" for s in diagnosis["steps"]]
    return [f"{top:.2f} Mb/s", *steps, f"{bottom:.2f} Mb/s"]


@pytest.mark.usefixtures("attempt")
@pytest.mark.parametrize("name", [*MAIN, *(pytest.param(name, marks=pytest.mark.wide) for name in WIDE)])
def test_scenario(name: str, wiregap: Path, request: pytest.FixtureRequest) -> None:
    scenario = (MAIN | WIDE)[name]
    # The aim is nine runs in ten, on a machine that others may share. --repeat counts single runs.
    reports = []
    for _ in range(3 if request.config.getoption("repeat") == 1 else 1):
        record = diagnose(scenario, wiregap, request)
        if not (found := mistakes(record, scenario.expected)):
            return
        reports += found + ladder(record["diagnosis"])
    pytest.fail("\n".join(reports), pytrace=False)
