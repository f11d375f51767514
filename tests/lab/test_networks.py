"""A job listens only where it must, and measures the network that the user's variables name."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from lab import hosts
from lab.guest import Guest
from lab.link import Link
from lab.shell import SCRIPTS, Result

LOOPBACK = {"127.0.0.1", "[::1]"}
BRIEF = "--size 64K --duration 0.2s"
JOINED = f"--world 2 --rendezvous 192.0.2.1:{hosts.RENDEZVOUS_PORT}"
ALL_NAME_E0 = "NCCL_SOCKET_IFNAME=e0 GLOO_SOCKET_IFNAME=e0 UCX_NET_DEVICES=e0 OMPI_MCA_btl_tcp_if_include=e0"


@dataclass(frozen=True)
class Watched:
    record: Any
    listeners: list[tuple[str, int, str]]  # address, port and process

    @staticmethod
    def of(result: Result) -> "Watched":
        output, _, lines = result.output().partition("\0")
        listeners = []
        for line in lines.splitlines():
            socket, _, process = line.partition(" ")
            address, _, port = socket.rpartition(":")
            listeners.append((address, int(port), process))
        return Watched(json.loads(output or "null"), listeners)

    def addresses(self) -> set[str]:
        return {address for address, port, _ in self.listeners if port != hosts.RENDEZVOUS_PORT}


def watching(command: str) -> str:
    return shlex.join(["bash", str(SCRIPTS / "listeners.sh"), command])


class TwoNetworks:
    """Two hosts that meet over e0, and also share e1, whose addresses are 198.51.100.1 and .2."""

    def __init__(self, network: hosts.Hosts, wiregap: Path) -> None:
        self.network, self.wiregap = network, wiregap
        network.run_each(["ip link add e1 type veth peer name e1 netns h1"])[0].output()
        for result in network.run_each(
            [f"ip address add 198.51.100.{host}/24 dev e1 && ip link set e1 up" for host in (1, 2)]
        ):
            result.output()
        network.run_each(["until ip link show e1 | grep -q 'state UP'; do sleep 0.05; done"] * 2)

    def command(self, line: str, variables: str = "") -> str:
        for module in ("nixl", "nccl"):
            if module in line.split() and not (self.wiregap.parents[1] / f"lib/wiregap/{module}.so").exists():
                pytest.skip(f"this build has no {module} module")
        if "nccl" in line.split():
            variables += f" LD_LIBRARY_PATH={shlex.quote(str(self.wiregap.parents[1] / 'fakes'))}"
        return f"{variables} {shlex.quote(str(self.wiregap))} {line} --json -"

    def on_one(self, command: str) -> Watched:
        return Watched.of(self.network.run_each([watching(command)])[0])

    def on_both(self, line: str, variables: str = "") -> list[Result]:
        commands = [self.command(f"{line} {JOINED} --rank {rank}", variables) for rank in (0, 1)]
        return self.network.run_each([watching(command) for command in commands])

    def bytes_on(self, interface: str) -> int:
        (link,) = json.loads(self.network.run_each([f"ip -json -stats link show {interface}"])[0].output())
        return int(link["stats64"]["tx"]["bytes"] + link["stats64"]["rx"]["bytes"])


@pytest.fixture(scope="module")
def lab(wiregap: Path) -> Iterator[TwoNetworks]:
    with hosts.connect([Link()] * 2) as network:
        yield TwoNetworks(network, wiregap)


def needs_nixl(*values: Any) -> Any:
    """Debian has no NIXL."""
    return pytest.param(*values, marks=pytest.mark.wide)


@pytest.mark.parametrize(
    "options, variables",
    [
        ("--transport tcp", ALL_NAME_E0),
        ("--transport shm", ""),
        ("--transport ucx", f"UCX_TLS=tcp {ALL_NAME_E0}"),
        needs_nixl("--transport nixl", f"UCX_TLS=tcp {ALL_NAME_E0}"),
        ("--library gloo", ALL_NAME_E0),
        ("--library mpi --transport shm", "OMPI_MCA_btl=self,vader,tcp"),
        ("--library mpi --transport tcp", ALL_NAME_E0),
        ("--library mpi --transport tcp", "OMPI_MCA_btl_tcp_if_exclude=lo"),
        ("--library mpi --transport tcp", "OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_{tls,devices}=any"),
        ("--library mpi --transport tcp", "OMPI_MCA_{pml=cm,mtl=ofi,mtl_ofi_provider_include=tcp\\;ofi_rxm}"),
        ("--library mpi --transport shm", "PMIX_MCA_ptl_tcp_{remote_connections=1,if_include=e0}"),
        ("--library nccl", ""),
        ("--library nccl --transport tcp", ALL_NAME_E0),
    ],
)
def test_a_local_job_listens_only_on_loopback(lab: TwoNetworks, options: str, variables: str) -> None:
    job = lab.on_one(lab.command(f"bench allreduce {BRIEF} {options}", f"env {variables}"))
    assert job.record["measurements"][0]["verified"] and job.addresses() <= LOOPBACK, job.listeners
    # These keep their listeners open, so the sampling must have seen them.
    assert job.addresses() or not any(name in options for name in ("mpi", "nccl", "ucx", "nixl"))


@pytest.mark.parametrize("library", ["native", "gloo"])
def test_a_local_job_over_rdma_listens_only_on_loopback(guest: Guest, wiregap: Path, library: str) -> None:
    guest.connect([Link(50)] * 2)
    line = f"{shlex.quote(str(wiregap))} bench allreduce {BRIEF} --library {library} --json -"
    job = Watched.of(guest.shell.run(watching(line)))
    assert job.record["transport"] == "verbs" and job.addresses() <= LOOPBACK, job.listeners


def test_ranks_of_one_host_keep_to_loopback_wherever_they_meet(lab: TwoNetworks) -> None:
    rank = lab.command(f"bench allreduce {BRIEF} --transport ucx {JOINED}", "UCX_TLS=tcp")
    assert lab.on_one(f"{rank} --rank 1 & {rank} --rank 0").addresses() == {"127.0.0.1"}


@pytest.mark.parametrize(
    "transport, tls",
    [
        *(("ucx", tls) for tls in ("", "all", "^ib", "sm,tcp")),
        needs_nixl("nixl", ""),
        needs_nixl("nixl", "sm,tcp"),
    ],
)
def test_ucx_opens_no_tcp_beside_shared_memory(lab: TwoNetworks, transport: str, tls: str) -> None:
    job = lab.on_one(lab.command(f"bench write {BRIEF} --transport {transport}", tls and f"UCX_TLS={tls}"))
    # The one listener is that of the rendezvous.
    assert job.record["native_transport"] == "shm" and len({port for _, port, _ in job.listeners}) <= 1


@pytest.mark.parametrize(
    "line, variables",
    [
        ("bench write --transport ucx", ""),
        ("bench write --transport ucx", "UCX_TLS=all UCX_NET_DEVICES=e0"),
        ("scan --transport ucx", ""),
        needs_nixl("bench write --transport nixl", ""),
    ],
)
def test_ucx_does_not_fall_back_on_tcp(lab: TwoNetworks, line: str, variables: str) -> None:
    for rank in lab.on_both(line, variables):
        assert rank.code == 2 and "--device e0" in rank.stderr and "UCX_TLS=tcp" in rank.stderr, rank


@pytest.mark.parametrize(
    "line, variables",
    [
        (f"bench write {BRIEF}", "GLOO_SOCKET_IFNAME=e1"),
        (f"bench write {BRIEF}", "NCCL_SOCKET_IFNAME=^lo,e0"),
        (f"bench write {BRIEF}", "OMPI_MCA_btl_tcp_if_include=198.51.100.0/24"),
        (f"bench allreduce {BRIEF} --library gloo", "GLOO_SOCKET_IFNAME=e1 NCCL_SOCKET_IFNAME=e0"),
        (f"bench send {BRIEF} --transport ucx", "UCX_TLS=tcp UCX_NET_DEVICES=e1"),
        needs_nixl(f"bench send {BRIEF} --transport nixl", "UCX_TLS=tcp UCX_NET_DEVICES=e1"),
        (f"bench send {BRIEF} --transport ucx --device e1", ALL_NAME_E0),
        needs_nixl(f"bench send {BRIEF} --transport nixl --device e1", ALL_NAME_E0),
        ("diagnose write --size 64K --budget 1s", "NCCL_SOCKET_IFNAME==e1"),
        ("scan --budget 1s", "NCCL_SOCKET_IFNAME=e1"),
    ],
)
def test_traffic_and_listeners_keep_to_the_named_network(lab: TwoNetworks, line: str, variables: str) -> None:
    before = lab.bytes_on("e0"), lab.bytes_on("e1")
    first, second = map(Watched.of, lab.on_both(line, variables))
    control, data = lab.bytes_on("e0") - before[0], lab.bytes_on("e1") - before[1]
    assert data > 10 * control
    assert first.addresses() <= {"198.51.100.1"} and second.addresses() <= {"198.51.100.2"}
    notes = first.record["notes"]
    if "--device" in line:
        assert any("UCX_NET_DEVICES=e0" in note and "--device" in note for note in notes)
    else:
        assert "Using e1, as selected by" in " ".join(notes) and "This run leaves out e0." in " ".join(notes)


def test_nccls_file_names_the_network_too(lab: TwoNetworks, tmp_path: Path) -> None:
    (tmp_path / "nccl.conf").write_text("# the fast one\nNCCL_SOCKET_IFNAME=e1\n")
    first, _ = map(Watched.of, lab.on_both(f"bench write {BRIEF}", f"NCCL_CONF_FILE={tmp_path}/nccl.conf"))
    assert [rank["device"] for rank in first.record["ranks"]] == ["e1", "e1"]


def test_a_check_command_names_the_device_that_overrode_a_variable(lab: TwoNetworks) -> None:
    job = Watched.of(
        lab.on_both("diagnose write --size 64K --budget 1s --device e0", "NCCL_SOCKET_IFNAME=e1")[0]
    )
    commands = [m["command"] for m in job.record["measurements"]]
    assert commands and all("--device e0" in command for command in commands)


@pytest.mark.parametrize("line", ["bench write", "scan"])
def test_a_variable_that_selects_nothing_is_an_error(lab: TwoNetworks, line: str) -> None:
    for rank in lab.on_both(line, "NCCL_SOCKET_IFNAME=e7"):
        assert rank.code == 2 and "NCCL_SOCKET_IFNAME=e7" in rank.stderr, rank


@pytest.mark.parametrize("setting", ["if_include e1", "if_exclude lo,e0"])
def test_mpi_on_two_hosts_listens_only_on_the_named_network(
    wiregap: Path, tmp_path: Path, setting: str
) -> None:
    agent = tmp_path / "enter-h1"
    agent.write_text('#!/bin/bash\nshift\nexec ip netns exec h1 unshare --uts bash -c "hostname node1; $*"\n')
    agent.chmod(0o755)
    mpirun = (
        f"mpirun --allow-run-as-root --bind-to none --mca plm_rsh_agent {agent} --mca oob_tcp_if_include e0 "
        f"--mca btl_tcp_{setting} -x WIREGAP_TOKEN --host 192.0.2.1,192.0.2.2"
    )
    with hosts.connect([Link()] * 2) as network:
        lab = TwoNetworks(network, wiregap)
        # The ranks must listen on the one of an interface's addresses that their peers take.
        for result in network.run_each([f"ip address add 198.51.100.{host}/24 dev e1" for host in (11, 12)]):
            result.output()
        line = f"bench allreduce {BRIEF} --library mpi --rendezvous 192.0.2.1:{hosts.RENDEZVOUS_PORT}"
        job = lab.on_one(lab.command(line, mpirun))
        assert lab.bytes_on("e1") > 10 * lab.bytes_on("e0")
    # This mpirun is the user's own.
    ranks = Watched(job.record, [listener for listener in job.listeners if listener[2] == "wiregap"])
    assert ranks.addresses() - LOOPBACK == {"198.51.100.1"}
