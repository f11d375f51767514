#!/usr/bin/python3
"""Sets wiregap beside perftest (in the Soft-RoCE guest) and iperf3 (on loopback), tuned alike.

Prints the median ratio of interleaved pairs with its 95% interval. Parity holds when the interval reaches
0.97, or on a shaped link when the median is within 2% of 1. Exits with 1 if a case lacks parity.
"""

import argparse
import json
import os
import re
import shlex
import socket
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from lab.guest import Guest, boot  # noqa: E402
from lab.link import Link  # noqa: E402
from lab.shell import SCRIPTS, Shell, Unavailable, require, serve  # noqa: E402
from ratios import FEWEST_PAIRS, Comparison, compare  # noqa: E402

WIREGAP = Path(os.environ.get("WIREGAP") or ROOT / "build/release/bin/wiregap")
CASES = [*(verb + link for link in ("-shaped", "") for verb in ("write", "read", "send")), "tcp"]
ROW = "{:<13} {:>12} {:>10}  {:<21}  {:<21}  {}"


def wiregap(shell: Shell, arguments: str) -> float:
    record = json.loads(shell.run(f"{shlex.quote(str(WIREGAP))} bench {arguments} --json -").output())
    # All timed bytes over all timed seconds, which is what the peers print.
    return float(record["measurements"][0]["sustained_bytes_per_s"])


def client_output(shell: Shell, server: str, port: int, client: str) -> str:
    wait = f"until ss -Hltn sport = {port} | grep -q .; do sleep 0.05; done"
    return [result.output() for result in shell.run_together([server, f"{wait}; {client}"])][1]


def perftest(shell: Shell, verb: str, iterations: int) -> float:
    # At perftest's own QP timeout, 14, a slow link retransmits without any loss.
    tool = f"ib_{verb}_bw -s 65536 -t 128 -q 1 -n {iterations} -x 1 -u 18 -F --noPeak"
    for _ in range(5):
        text = client_output(shell, f"{tool} -d rxe1", 18515, f"{tool} -d rxe0 127.0.0.1")
        row = re.search(r"^ *65536\s+\d+\s+\S+\s+(\S+)", text, re.MULTILINE)
        # perftest prints 0 when a busy machine spoils the calibration of its clock.
        if row and float(row[1]) > 0:
            return float(row[1]) * 2**20  # its "MB/sec" is MiB/s
    raise RuntimeError(f"perftest gives no rate:\n{text}")


def iperf3(shell: Shell) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server, client = f"iperf3 -s -1 -B 127.0.0.1 -p {port}", f"iperf3 -c 127.0.0.1 -p {port} -l 1M -t 1 -J"
    report = json.loads(client_output(shell, server, port, client))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 8


def compare_verbs(guest: Guest, verb: str, shaped: bool, pairs: int) -> Comparison:
    require(ib_write_bw="perftest")
    guest.connect([Link(50 if shaped else None)] * 2)
    iterations = 128 if shaped else 1000  # about a second; perftest cuts its depth to fewer than 128
    ours = f"{verb} --transport verbs --device rxe0,rxe1 --size 64K --depth 128 --iters {iterations}"
    return compare(
        partial(wiregap, guest.shell, ours), partial(perftest, guest.shell, verb, iterations), pairs
    )


def compare_tcp(pairs: int) -> Comparison:
    require(iperf3="iperf3", ss="iproute2")
    with serve(["bash", str(SCRIPTS / "serve.sh")]) as shell:
        ours = "send --transport tcp --size 1M --duration 1s"
        return compare(partial(wiregap, shell, ours), partial(iperf3, shell), pairs)


def report(cases: list[str], pairs: int) -> bool:
    print(ROW.format("case", "wiregap Mb/s", "peer Mb/s", "wiregap / peer", "peer / peer", "parity"))
    parities = []
    with ExitStack() as stack:
        guest = cache(lambda: stack.enter_context(boot(ports=2)))
        for case in cases:
            verb, shaped = case.removesuffix("-shaped"), case.endswith("-shaped")
            found = compare_tcp(pairs) if case == "tcp" else compare_verbs(guest(), verb, shaped, pairs)
            parity = abs(found.ratio.median - 1) <= 0.02 if shaped else found.ratio.high >= 0.97
            rates = (f"{rate * 8e-6:.2f}" for rate in (found.our_rate, found.peer_rate))
            ratios = str(found.ratio), str(found.peer_against_itself)
            print(ROW.format(case, *rates, *ratios, "yes" if parity else "NO"), flush=True)
            parities.append(parity)
    return all(parities)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"any of {', '.join(CASES)} (default: all)")
    parser.add_argument("--pairs", type=int, default=15, help="pairs of runs for each case (default 15)")
    options = parser.parse_args()
    if not set(options.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")
    if options.pairs < FEWEST_PAIRS:
        parser.error(f"a 95% interval needs at least {FEWEST_PAIRS} pairs")
    if not WIREGAP.is_file():
        parser.error(f"{WIREGAP} does not exist: run make build, or set WIREGAP")
    try:
        return 0 if report(options.cases, options.pairs) else 1
    except Unavailable as why:
        parser.error(str(why))


if __name__ == "__main__":
    sys.exit(main())
