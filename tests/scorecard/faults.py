"""Faults, each a change to a healthy job, and the jobs that they are planted in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

from lab.link import Cut
from scorecard import jobs
from scorecard.jobs import Job

Change = Callable[[Job, Random], Job]


@dataclass(frozen=True)
class Fault:
    name: str
    cause: str
    plant: Change


def fault(cause: str) -> Callable[[Change], Fault]:
    return lambda plant: Fault(plant.__name__, cause, plant)


def option(cause: str, **choices: list[object]) -> Fault:
    def plant(job: Job, dice: Random) -> Job:
        return job.with_options(**{name: dice.choice(values) for name, values in choices.items()})

    return Fault("_".join(choices), cause, plant)


@fault("link-rate-low")
def slow_links(job: Job, dice: Random) -> Job:
    return job.with_links(mbit=round(job.network.rating_mbit / dice.uniform(1.4, 2.5), 2))


@fault("link-rate-low")
def slow_port(job: Job, dice: Random) -> Job:
    links = list(job.network.links)
    index = dice.randrange(len(links))
    links[index] = slow_links.plant(job, dice).network.links[index]
    return job.on(links=links)


@fault("roce-loss-or-congestion")
def loss(job: Job, dice: Random) -> Job:
    return job.with_links(loss_percent=round(dice.uniform(0.7, 1.5), 1))


@fault("tcp-retransmits")
def tcp_loss(job: Job, dice: Random) -> Job:
    return job.with_links(loss_percent=round(dice.uniform(2, 3), 1))


@fault("mtu")
def port_mtu(job: Job, dice: Random) -> Job:
    return job.with_links(mtu=dice.randint(400, 500))


@fault("too-few-streams")
def capped_flows(job: Job, dice: Random) -> Job:
    return job.with_links(flow_mbit=round(job.network.rating_mbit / dice.uniform(1.4, 1.8), 2))


@fault("shared-bottleneck")
def thin_uplink(job: Job, dice: Random) -> Job:
    return job.on(uplink_mbit=round(job.network.rating_mbit * dice.uniform(1, 1.4)))


@fault("ranks-share-one-nic")
def shared_ports(job: Job, dice: Random) -> Job:
    return job.with_options(device="rxe0,rxe0,rxe2,rxe2" if job.workload == "moe" else "rxe0,rxe1")


@fault("cpu-binding-numa")
def one_core(job: Job, dice: Random) -> Job:
    return job.on(prefix=f"taskset --cpu-list {dice.randint(0, 1)}")


@fault("slow-node-or-link")
def slow_host(job: Job, dice: Random) -> Job:
    links = list(job.network.links)
    index = dice.randrange(len(links))
    links[index] = replace(links[index], mbit=round((links[index].mbit or 0) / dice.uniform(2, 10)))
    return job.on(links=links)


def _cut(job: Job, dice: Random, seconds: float, period: float, silent: bool) -> Job:
    return job.on(cut=Cut(dice.randrange(min(len(job.network.links), 4)), seconds, period, silent))


@fault("stalls")
def flapping(job: Job, dice: Random) -> Job:
    return _cut(job, dice, 0.15, 1, dice.random() < 0.5)


@fault("stalls")
def one_outage(job: Job, dice: Random) -> Job:
    return _cut(job, dice, 2, 0, dice.random() < 0.5)


slow_nic = replace(slow_port, cause="mixed-or-mismatched-nics")
naive_ring = option("algorithm-extra-bytes", algo=["naive-ring"])
tiny_chunks = option("chunk-size", chunk=[256, 512, "1K"])
path_mtu = option("mtu", mtu=[256])
depth_one = option("shallow-queue", depth=[1])
small_blocks = option("small-messages", size=[128, 192], blocks=[64, 128])
small_requests = option("small-messages", size=["4K", "8K", "16K"])
tiny_requests = option("small-messages", size=[512, "1K"])
registration = option("registration-in-loop", register=["each"])
short_timeout = option("qp-timeout", qp_timeout=[13, 14])
events = option("event-driven-completion", completion=["event"])
mpi = option("library-overhead", library=["mpi"])
hot_experts = option("hot-experts", skew=[1.5, 2])
single_posts = option("post-list-length", batch=[1])
no_shared_memory = option("no-shared-memory", shared_memory=["off"])
buffered = option("buffered-io", direct=["off"])

RECIPES: list[tuple[Callable[[Random], Job], *tuple[Fault, ...]]] = [
    (jobs.stream,),
    (jobs.slow_stream,),
    (jobs.distant_stream,),
    (jobs.ring,),
    (jobs.exchange,),
    (jobs.tcp_stream,),
    (jobs.fast_tcp,),
    (jobs.unrated_ring,),
    (jobs.tcp_scan,),
    (jobs.tcp_pairs,),
    (jobs.tcp_ring,),
    (jobs.loopback_write,),
    (jobs.two_nodes,),
    (jobs.ucx_stream,),
    (jobs.moe,),
    (jobs.disk,),
    (jobs.stream, slow_links),
    (jobs.stream, loss),
    (jobs.stream, capped_flows),
    (jobs.slow_stream, port_mtu),
    (jobs.slow_stream, path_mtu),
    (jobs.slow_write, small_blocks),
    (jobs.distant_stream, depth_one),
    (jobs.large_write, short_timeout),
    (jobs.unshaped_write, tiny_requests, registration),
    (jobs.ring, naive_ring),
    (jobs.ring, slow_port),
    (jobs.exchange, slow_port),
    (jobs.four_ranks, shared_ports),
    (jobs.tcp_stream, slow_links),
    (jobs.stream, flapping),
    (jobs.stream, one_outage),
    (jobs.tcp_stream, flapping),
    (jobs.tcp_stream, one_outage),
    (jobs.verbs_scan, flapping),
    (jobs.verbs_scan, one_outage),
    (jobs.tcp_scan, flapping),
    (jobs.tcp_scan, one_outage),
    (jobs.unrated_ring, slow_host),
    (jobs.distant_tcp, tcp_loss),
    (jobs.guest_tcp, capped_flows),
    (jobs.tcp_pairs, thin_uplink),
    (jobs.tcp_ring, naive_ring),
    (jobs.tcp_ring, slow_port),
    (jobs.loopback_pingpong, events),
    (jobs.loopback_pages, single_posts),
    (jobs.two_nodes, no_shared_memory),
    (jobs.shared_memory, tiny_chunks),
    (jobs.shared_memory, one_core),
    (jobs.gloo_ring, naive_ring),
    (jobs.ucx_stream, slow_links),
    (jobs.loopback_allreduce, mpi),
    (jobs.moe, shared_ports),
    (jobs.moe, slow_nic),
    (jobs.low_latency_moe, hot_experts),
    (jobs.disk_write, buffered),
    (jobs.disk, small_requests),
    (jobs.disk, small_requests, depth_one),
    (jobs.slow_stream, slow_links, path_mtu),
    (jobs.slow_write, slow_links, small_blocks),
    (jobs.distant_stream, slow_links, depth_one),
    (jobs.four_ranks, shared_ports, naive_ring),
    (jobs.tcp_ring, slow_links, naive_ring),
    (jobs.gloo_ring, slow_links, naive_ring),
]


@dataclass(frozen=True)
class Scenario:
    name: str
    seed: str
    healthy: Job
    faults: list[Fault]

    def job(self, without: Fault | None = None) -> Job:
        """Each fault has dice of its own, so it is the same whichever others are planted."""
        job = self.healthy
        for planted in self.faults:
            if planted is not without:
                job = planted.plant(job, Random(self.seed + planted.cause))
        return job


def draw(seed: int) -> list[Scenario]:
    scenarios = []
    for make_job, *faults in RECIPES:
        name = "+".join([make_job.__name__, *(planted.name for planted in faults)])
        scenarios.append(Scenario(name, f"{seed} {name}", make_job(Random(f"{seed} {name}")), faults))
    return scenarios
