"""Holds the diagnosis to simulated machines, healthy and with each fault that applies to them."""

import argparse
import collections
import concurrent.futures
import dataclasses
import functools
import json
import os
import pathlib
import random
import secrets
import shlex
import subprocess
import sys

SIMULATOR = pathlib.Path(__file__).resolve().parents[2] / "build/release/bin/wiregap-sim"
HEALTHY_RUNS = 500
RUNS_OF_A_FAULT = 2
COSTLY = 0.15
# Most jobs are small, and a run on 64 nodes takes as long to simulate as thirty on two.
NODE_WEIGHTS = {1: 8, 2: 12, 3: 4, 4: 8, 5: 2, 8: 4, 16: 1, 32: 0.3, 64: 0.15}
NCCL_WEIGHTS = {
    "allreduce": 8,
    "allgather": 4,
    "reducescatter": 2,
    "alltoall": 4,
    "broadcast": 1,
    "sendrecv": 1,
}


@dataclasses.dataclass(frozen=True)
class Case:
    machine: str
    nodes: int
    line: str
    seed: int = 1
    fault: str | None = None
    cause: str | None = None
    node: int | None = None

    def arguments(self):
        place = "" if self.node is None else f"@{self.node}"
        fault = ["--fault", self.fault + place] if self.fault else []
        job = [self.machine, "--nodes", str(self.nodes), *fault, "--seed", str(self.seed)]
        return [*job, "--", *self.line.split()]

    def __str__(self):
        return shlex.join(["wiregap-sim", *self.arguments()])


def simulate(*arguments):
    return subprocess.run([SIMULATOR, *arguments], capture_output=True, text=True, timeout=120, check=False)


def record_of(case):
    """The exit code and the record."""
    run = simulate(*case.arguments(), "--json", "-")
    if run.returncode not in (0, 3):
        raise RuntimeError(f"{case} ended with {run.returncode}: {run.stderr}")
    return run.returncode, json.loads(run.stdout)


def machines():
    return json.loads(simulate("--list").stdout)["machines"]


def draw(dice, weights):
    return dice.choices(list(weights), list(weights.values()))[0]


def draw_job(dice, machine, least_nodes, is_healthy):
    gpus = machine["gpus"]
    least = max(least_nodes, 1 if gpus > 1 else 2)
    nodes = draw(dice, {n: w for n, w in NODE_WEIGHTS.items() if least <= n <= machine["most_nodes"]})
    if not gpus:
        return nodes, "diagnose " + dice.choice(["allreduce", "alltoall"] + ["write"] * (nodes == 2))
    # wiregap's own traffic, which a machine's design may hold back.
    if is_healthy and nodes in (2, 4) and dice.random() < 0.25:
        return nodes, "diagnose " + dice.choice(
            ["write", "write --memory cuda", "allreduce", "read --bidirectional"]
        )
    return nodes, f"diagnose {draw(dice, NCCL_WEIGHTS)} --library nccl"


def draw_cases(seed):
    dice = random.Random(seed)
    all_machines = machines()
    cases = [Case("h100", 64, "diagnose allreduce --library nccl", seed % 2**32)]
    for index in range(HEALTHY_RUNS - len(cases)):
        machine = all_machines[index % len(all_machines)]
        cases.append(Case(machine["name"], *draw_job(dice, machine, 1, True), dice.getrandbits(32)))
    for machine in all_machines:
        for fault in machine["faults"] * RUNS_OF_A_FAULT:
            nodes, line = draw_job(dice, machine, fault["least_nodes"], False)
            node = dice.randrange(nodes) if fault["has_a_host"] else None
            cases.append(
                Case(machine["name"], nodes, line, dice.getrandbits(32), fault["name"], fault["cause"], node)
            )
    return cases


@functools.cache
def healthy_rate(machine, nodes, line):
    return record_of(Case(machine, nodes, line))[1]["diagnosis"]["achieved_bytes_per_s"]


def judge(case):
    """The outcome of a case, and the words of its verdict."""
    code, record = record_of(case)
    diagnosis = record["diagnosis"] or {"verdict": None, "cause": None, "summary": record["error"]}
    problems = {
        finding["rule"]: finding for finding in record["findings"] if finding["severity"] == "problem"
    }
    words = f"{diagnosis['verdict']} ({diagnosis['cause']}): {diagnosis['summary']}"
    if not case.fault:
        if (
            code != 0
            or set(problems) - {"unexplained"}
            or diagnosis["verdict"] not in ("healthy", "inconclusive")
        ):
            return "healthy, accused", words
        return ("healthy, cleared" if diagnosis["verdict"] == "healthy" else "healthy, inconclusive"), words

    achieved = 0 if code != 0 else diagnosis["achieved_bytes_per_s"]
    if achieved is not None and 1 - achieved / healthy_rate(case.machine, case.nodes, case.line) <= COSTLY:
        is_false = diagnosis["cause"] not in (None, "unexplained", case.cause)
        return ("cheap fault, other cause" if is_false else "cheap fault"), words
    if diagnosis["verdict"] == "healthy":
        return "costly fault, healthy", words
    if diagnosis["cause"] != case.cause:
        return (
            "costly fault, inconclusive"
            if diagnosis["verdict"] == "inconclusive"
            else "costly fault, other cause"
        ), words
    hosts = problems[case.cause]["hosts"]
    return (
        "costly fault, right"
        if case.node is None or hosts == [f"node{case.node}"]
        else "costly fault, other hosts"
    ), f"{hosts} {words}"


def missed_targets(counts):
    def share(outcome, kind):
        return counts[outcome] / sum(count for name, count in counts.items() if name.startswith(kind))

    targets = {
        "no healthy machine is accused": counts["healthy, accused"] == 0,
        "at most 5% of healthy machines are inconclusive": share("healthy, inconclusive", "healthy") <= 0.05,
        "no costly fault is called healthy": counts["costly fault, healthy"] == 0,
        "95% of costly faults get their cause and their host": share("costly fault, right", "costly") >= 0.95,
    }
    return [target for target, is_met in targets.items() if not is_met]


def score(seed):
    """Prints every case that went wrong and the totals, and returns the targets that were missed."""
    cases = draw_cases(seed)
    counts = collections.Counter()
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for case, (outcome, words) in zip(cases, pool.map(judge, cases)):
            counts[outcome] += 1
            if outcome not in ("healthy, cleared", "cheap fault", "costly fault, right"):
                print(f"{outcome}: {case}\n    {words}", flush=True)
    print(f"Simulated machines, seed {seed}:")
    for outcome, count in sorted(counts.items()):
        print(f"{count:5}  {outcome}")
    return missed_targets(counts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9))
    missed = score(parser.parse_args().seed)
    sys.exit("Missed: " + "; ".join(missed) if missed else 0)
