"""Scores the diagnosis on planted faults, and exits with 1 if a target is missed."""

import argparse
import functools
import json
import os
import re
import sys
import time
from contextlib import ExitStack, nullcontext
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from lab.guest import boot  # noqa: E402
from lab.shell import Unavailable  # noqa: E402
from scorecard.faults import Scenario, draw  # noqa: E402
from scorecard.score import TARGETS, Answer, Outcome, missed_targets, table  # noqa: E402
from scorecard.trial import Bench, answer_in, busy_process  # noqa: E402


def rounded(factors: dict[str, float]) -> str:
    return ", ".join(f"{cause} {factor:.2f}" for cause, factor in sorted(factors.items())) or "nothing"


def try_out(bench: Bench, scenario: Scenario, machines: list[str], folder: Path) -> dict[str, Outcome]:
    print(f"{scenario.name}: {scenario.job().setup.command}", flush=True)
    truth = bench.truth(scenario)
    print(f"  true: {rounded(truth)}")
    outcomes = {}
    for machine in machines:
        start = time.monotonic()
        try:
            with busy_process() if machine == "busy" else nullcontext():
                record = bench.diagnose(scenario)
            (folder / f"{scenario.name}.{machine}.json").write_text(json.dumps(record))
            answer = answer_in(record, scenario)
        except RuntimeError as error:
            print(str(error)[:500], file=sys.stderr)
            answer = Answer("failed", None, {})
        outcome = outcomes[machine] = Outcome(truth, answer)
        mark = "right" if outcome.is_right and outcome.names_all else "MISSED"
        print(
            f"  {machine}: {'WRONG' if outcome.accuses_wrongly else mark}, {answer.verdict} ({answer.cause}) "
            f"in {time.monotonic() - start:.0f} s, accusing {rounded(answer.factors)}",
            flush=True,
        )
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 tests/scorecard", description=__doc__)
    parser.add_argument("--seed", type=int, default=int(time.time()), help="default: the clock")
    parser.add_argument("--only", default="", metavar="REGEX", help="the scenarios whose names match")
    parser.add_argument("--machine", choices=TARGETS, help="default: both")
    options = parser.parse_args()
    scenarios = [scenario for scenario in draw(options.seed) if re.search(options.only, scenario.name)]
    if not scenarios:
        parser.error(f"no scenario's name matches {options.only}")
    machines = [options.machine] if options.machine else list(TARGETS)
    wiregap = Path(os.environ.get("WIREGAP") or ROOT / "build/release/bin/wiregap").resolve()
    folder = ROOT / f"build/scorecard/{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)  # the disk's file is made here
    print(f"Seed {options.seed}. The records go to {folder}.")
    try:
        with ExitStack() as stack:
            bench = Bench(wiregap, functools.cache(lambda: stack.enter_context(boot(ports=8))))
            trials = [try_out(bench, scenario, machines, folder) for scenario in scenarios]
    except Unavailable as why:
        sys.exit(f"no lab: {why}")
    outcomes = {machine: [trial[machine] for trial in trials] for machine in machines}
    missed = [miss for machine in machines for miss in missed_targets(machine, outcomes[machine])]
    print("", table(outcomes), *(f"Missed, {miss}" for miss in missed), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
