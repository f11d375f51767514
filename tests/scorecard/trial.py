"""Runs one scenario: the true factor of each fault, then the diagnosis."""

import math
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lab.guest import Guest
from lab.setups import stage
from scorecard.faults import Scenario
from scorecard.jobs import Job
from scorecard.score import Answer


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen("setpriv --pdeathsig KILL sha256sum /dev/zero".split()) as process:
        try:
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class Bench:
    wiregap: Path
    guest: Callable[[], Guest]

    def rate(self, job: Job) -> float:
        """A link that is cut needs longer to show it, and shows it only in bytes over time."""
        phase = "--phase dispatch" if job.workload == "moe" else ""
        options = f"{phase} --duration {'4s --timeout 10s' if job.network.cut else '2s'}"
        with stage(job.setup, self.wiregap, self.guest) as run:
            try:
                (measurement,) = run("bench", options)["measurements"]
            except RuntimeError as error:
                # A retry timer can fall into step with the cuts, and then nothing arrives at all.
                if job.network.cut and ("no progress" in str(error) or "retr" in str(error)):
                    return 1.0
                raise
        return measurement["sustained_bytes_per_s" if job.network.cut else "bytes_per_s"]

    def truth(self, scenario: Scenario) -> dict[str, float]:
        """Where no link sets the pace, rates drift, and it is the median of three turns."""
        factors: dict[str, list[float]] = {fault.cause: [] for fault in scenario.faults}
        is_shaped = any(link.mbit for link in scenario.healthy.network.links)
        for _ in range(0 if not factors else 1 if is_shaped else 3):
            rates = {fault.cause: self.rate(scenario.job(without=fault)) for fault in scenario.faults}
            with_all = self.rate(scenario.job())
            for cause, rate in rates.items():
                factors[cause].append(rate / with_all)
        return {cause: statistics.median(turns) for cause, turns in factors.items()}

    def diagnose(self, scenario: Scenario) -> Any:
        job = scenario.job()
        with stage(
            replace(job.setup, command="") if job.scans else job.setup, self.wiregap, self.guest
        ) as run:
            return run("scan" if job.scans else "diagnose", f"--budget {job.budget}")


def _answer_of_a_scan(record: Any, job: Job) -> Answer:
    """A scan gives no factor. Its finding is right only if it names the port that was cut."""
    port = job.network.cut.port if job.network.cut else None
    causes = [
        finding["rule"] if port in finding["ranks"] else f"{finding['rule']} of ranks {finding['ranks']}"
        for finding in record["findings"]
        if finding["severity"] == "problem"
    ]
    if not causes:
        return Answer("healthy" if record["scan"]["is_conclusive"] else "inconclusive", None, {})
    return Answer("setup", causes[0], dict.fromkeys(causes, math.nan))


def answer_in(record: Any, scenario: Scenario) -> Answer:
    if record["scan"]:
        return _answer_of_a_scan(record, scenario.job())
    diagnosis = record["diagnosis"]
    accused = {finding["rule"] for finding in record["findings"] if finding["severity"] == "problem"}
    factors = {
        cause: math.prod(step["factor"] for step in diagnosis["steps"] if step["cause"] == cause)
        for cause in accused
    }
    return Answer(diagnosis["verdict"], diagnosis["cause"], factors)
