"""A job with the network that it runs on, and a way to run it."""

import json
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lab import hosts
from lab.guest import Guest
from lab.link import Cut, Link

SECONDS = 150


@dataclass(frozen=True)
class Setup:
    command: str  # follows "wiregap diagnose" or "wiregap bench"
    links: list[Link] = field(default_factory=list)  # without any, the ranks are on loopback
    rating_mbit: float | None = None  # what the links are meant to deliver, given as --link-rate
    tcp: bool = False  # one rank a namespace, in place of local ranks in the guest
    uplink_mbit: float | None = None  # between the two halves of the namespaces
    prefix: str = ""  # a program that starts wiregap
    offload: bool = False  # for namespaces at rates that two cores cannot shape frame by frame
    cut: Cut | None = None


@contextmanager
def stage(setup: Setup, wiregap: Path, guest: Callable[[], Guest]) -> Iterator[Callable[[str, str], Any]]:
    """Yields a function from a subcommand and more options to the record."""

    def line(verb: str, options: str) -> str:
        rating = f"--link-rate {setup.rating_mbit}Mb/s" if setup.rating_mbit else ""
        program = f"{setup.cut.prefix if setup.cut else ''} {setup.prefix} {shlex.quote(str(wiregap))}"
        return f"{program} {verb} {setup.command} {options} {rating} --json -"

    if setup.links and not setup.tcp:
        booted = guest()
        booted.connect(setup.links)
        yield lambda *words: json.loads(booted.shell.run(line(*words), SECONDS).output())
        return
    with hosts.connect(setup.links or [Link()]) as network:
        if setup.offload:
            network.offload()
        if setup.uplink_mbit:
            network.split(setup.uplink_mbit)

        def run(*words: str) -> Any:
            if not setup.links:
                return json.loads(network.run_each([line(*words)], SECONDS)[0].output())
            transport = "" if "--transport" in setup.command else "--transport tcp"
            ranks = network.run_ranks(f"{line(*words)} {transport}", named=True, seconds=SECONDS)
            return json.loads([rank.output() for rank in ranks][0])

        yield run
