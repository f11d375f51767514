"""Healthy jobs, with rates, sizes and rank counts drawn at random.

Rates stay within what two cores can shape truly: 60 Mb/s in all in the guest, and over tcp 450 Mb/s frame by
frame, or 2,000 Mb/s with segmentation offload.
"""

import math
from dataclasses import dataclass, field, replace
from random import Random

from lab.link import Link
from lab.setups import Setup

VERBS = ["write", "read", "send"]
EXCHANGES = ["allgather", "reducescatter", "alltoall"]


@dataclass(frozen=True)
class Job:
    workload: str
    options: dict[str, object]
    network: Setup = field(default=Setup(""))
    budget: str = "20s"
    scans: bool = False  # in place of a diagnosis

    def with_options(self, **options: object) -> "Job":
        return replace(self, options=self.options | options)

    def on(self, **changes: object) -> "Job":
        return replace(self, network=replace(self.network, **changes))

    def with_links(self, **changes: object) -> "Job":
        return self.on(links=[replace(link, **changes) for link in self.network.links])

    @property
    def setup(self) -> Setup:
        words = [f"--{name.replace('_', '-')} {value}" for name, value in self.options.items()]
        return replace(self.network, command=" ".join([self.workload, *words]))


def _rated(mbit: int, count: int, tcp: bool = False) -> Setup:
    return Setup("", [Link(mbit)] * count, mbit, tcp)


def _lasting(seconds: float, mbit: float) -> str:
    """The power of two that takes a link about so long."""
    return f"{2 ** round(math.log2(seconds * mbit * 1e6 / 8 / 1024))}K"


def stream(dice: Random) -> Job:
    size = dice.choice(["32K", "64K", "128K"])
    return Job(dice.choice(VERBS), {"size": size}, _rated(dice.randint(15, 45), 2))


def slow_stream(dice: Random) -> Job:
    """Slow enough that the guest keeps up with small packets."""
    return replace(stream(dice).with_options(size="16K"), network=_rated(dice.randint(3, 5), 2))


def slow_write(dice: Random) -> Job:
    return replace(slow_stream(dice), workload=dice.choice(["write", "read"]))


def distant_stream(dice: Random) -> Job:
    job = stream(dice).with_options(size=dice.choice(["16K", "32K"]))
    return job.with_links(delay_ms=dice.randint(4, 8))


def large_write(dice: Random) -> Job:
    return Job("write", {"size": "512K"}, _rated(dice.randint(15, 25), 2), "60s")


def unshaped_write(dice: Random) -> Job:
    return Job("write", {"size": dice.choice(["64K", "128K"])}, Setup("", [Link()] * 2))


def ring(dice: Random, ranks: int = 0) -> Job:
    ranks = ranks or dice.randint(3, 5)
    mbit = dice.randint(30 // ranks, 55 // ranks)
    options = {"ranks": ranks, "size": _lasting(0.25, mbit), "algo": "ring"}
    return Job("allreduce", options, _rated(mbit, ranks), "40s")


def four_ranks(dice: Random) -> Job:
    return ring(dice, 4)


def exchange(dice: Random) -> Job:
    job = ring(dice)
    del job.options["algo"]
    size = _lasting(0.5, job.network.links[0].mbit or 0)
    return replace(job.with_options(size=size), workload=dice.choice(EXCHANGES))


def tcp_stream(dice: Random) -> Job:
    size = dice.choice(["256K", "512K", "1M"])
    mbit = round(100 * 20 ** dice.random())
    return Job(dice.choice(VERBS), {"size": size}, _rated(mbit, 2, tcp=True)).on(offload=True)


def fast_tcp(dice: Random) -> Job:
    return replace(tcp_stream(dice), network=_rated(dice.randint(1000, 2000), 2, tcp=True)).on(offload=True)


def guest_tcp(dice: Random) -> Job:
    """Namespaces can neither delay nor limit one connection."""
    options = {"transport": "tcp", "device": "e0,e1", "size": dice.choice(["64K", "128K"])}
    return Job("write", options, _rated(dice.randint(25, 40), 2))


def distant_tcp(dice: Random) -> Job:
    return guest_tcp(dice).with_links(delay_ms=dice.randint(6, 9))


def tcp_pairs(dice: Random) -> Job:
    count = dice.randint(2, 3)
    options = {
        "size": dice.choice(["128K", "256K"]),
        "pairs": ",".join(f"{i}:{i + count}" for i in range(count)),
    }
    return Job(dice.choice(["write", "send"]), options, _rated(dice.randint(60, 150), 2 * count, True))


def tcp_ring(dice: Random) -> Job:
    ranks = dice.randint(3, 5)
    mbit = dice.randint(200 // ranks, 400 // ranks)
    options = {"size": _lasting(0.25, mbit), "algo": "ring"}
    return Job("allreduce", options, _rated(mbit, ranks, tcp=True), "80s")


def unrated_ring(dice: Random) -> Job:
    return Job("allreduce", {}, Setup("", [Link(dice.randint(400, 1000))] * 4, tcp=True, offload=True))


def tcp_scan(dice: Random) -> Job:
    network = _rated(dice.randint(100, 400), dice.randint(4, 6), tcp=True)
    return Job("write", {"pairs": "0:1,2:3"}, network, scans=True).on(offload=True)


def verbs_scan(dice: Random) -> Job:
    return Job("write", {"ranks": 4}, _rated(dice.randint(12, 25), 4), scans=True)


def loopback_pingpong(dice: Random) -> Job:
    return Job("pingpong", {"transport": "tcp", "size": dice.choice([8, 64, 512])})


def loopback_write(dice: Random) -> Job:
    return Job("write", {"transport": "tcp", "size": dice.choice(["512K", "1M"])})


def loopback_pages(dice: Random) -> Job:
    return loopback_write(dice).with_options(size=dice.choice(["4K", "8K"]))


def two_nodes(dice: Random) -> Job:
    return Job("allreduce", {"transport": "tcp", "ranks": 4, "nodes": 2, "size": dice.choice(["16M", "32M"])})


def shared_memory(dice: Random) -> Job:
    return Job("allreduce", {"transport": "shm", "size": dice.choice(["16M", "32M"])})


def gloo_ring(dice: Random) -> Job:
    return tcp_ring(dice).with_options(library="gloo")


def ucx_stream(dice: Random) -> Job:
    return replace(tcp_stream(dice).with_options(transport="ucx", device="e0"), workload="send")


def loopback_allreduce(dice: Random) -> Job:
    return Job("allreduce", {"transport": "shm", "size": dice.choice(["32M", "64M"])})


def moe(dice: Random) -> Job:
    options = {
        "ranks": 4,
        "nodes": 2,
        "hidden": 1024,
        "tokens": dice.choice([64, 96]),
        "seed": dice.randint(1, 99),
    }
    return Job("moe", options, _rated(dice.randint(2, 4), 4), "60s")


def low_latency_moe(dice: Random) -> Job:
    job = moe(dice).with_options(mode="low-latency", tokens=dice.choice([16, 24]))
    return job.with_links(both_ways=True)


def disk(dice: Random) -> Job:
    return Job("disk-read", {"size": dice.choice(["1M", "2M"]), "file_size": "512M"})


def disk_write(dice: Random) -> Job:
    return replace(disk(dice).with_options(file_size="256M"), workload="disk-write")
