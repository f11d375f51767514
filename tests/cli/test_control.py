"""Nobody without the token can read, change or hold up a job's control connections."""

import os
import select
import socket
import struct
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress

import pytest

from cli.conftest import Program
from cli.control import (
    ENCRYPTED,
    HEADER_SIZE,
    HELLO,
    PROOF,
    KeyExchange,
    dial,
    frame,
    next_frame,
    next_payload,
)

QUICK = "bench write --transport tcp --duration 0.1s --timeout 3s"
# Takes the frames that one end has sent so far, and returns what the other gets in place of the last.
Edit = Callable[[list[bytes]], bytes]


def run_through_relay(
    program: Program, edit: Edit, sender: int = 0
) -> tuple[list[subprocess.Popen[str]], bytes]:
    """Edits what one rank of two sends. Returns the ranks, and all that they sent."""
    with socket.create_server(("127.0.0.1", 0)) as relay:
        relay.settimeout(10)
        place = f"--rank 1 --world 2 --rendezvous 127.0.0.1:{relay.getsockname()[1]}"
        ranks = [program.join(QUICK, 0, 2), program.start(f"{QUICK} {place}")]
        sent: list[list[bytes]] = [[], []]
        with dial(program.port) as root, relay.accept()[0] as other, suppress(ConnectionError):
            ends = [root, other]
            while ready := select.select(ends, [], [], 10)[0]:
                rank = ends.index(ready[0])
                if not (data := next_frame(ready[0])):
                    break
                sent[rank].append(data)
                ends[1 - rank].sendall(edit(sent[rank]) if rank == sender else data)
    return ranks, b"".join(sent[0] + sent[1])


def test_the_plan_cannot_be_read_on_the_wire(program: Program) -> None:
    ranks, wire = run_through_relay(program, lambda frames: frames[-1])
    assert [rank.wait(10) for rank in ranks] == [0, 0] and len(wire) > 2000
    for word in ("bench", "write", "transport", "--world", "version", "127.0.0.1", "working"):
        assert word.encode() not in wire


EDITS: dict[str, Edit] = {
    "altered": lambda frames: frames[-1][:-1] + bytes([frames[-1][-1] ^ 1]),
    "replayed": lambda frames: frames[-2],
    "dropped": lambda frames: b"",
    "cut-short": lambda frames: frame(ENCRYPTED, frames[-1][HEADER_SIZE:-1]),
    "unencrypted": lambda frames: frame(HELLO, b"1\n--world 2"),
}


@pytest.mark.parametrize("sender", [0, 1])
@pytest.mark.parametrize("edit", EDITS)
def test_a_relay_cannot_change_a_message(program: Program, edit: str, sender: int) -> None:
    ranks, _ = run_through_relay(
        program, lambda frames: EDITS[edit](frames) if len(frames) == 4 else frames[-1], sender
    )
    complaint = ranks[1 - sender].communicate(timeout=10)[1]
    assert f"rank {sender} was lost: a message from it was altered or replayed" in complaint
    assert [rank.wait(10) for rank in ranks] == [3, 3]


def test_a_recorded_connection_does_not_open_the_next_job(program: Program) -> None:
    recorded: list[bytes] = []

    def record(frames: list[bytes]) -> bytes:
        recorded.append(frames[-1])
        return frames[-1]

    assert [rank.wait(10) for rank in run_through_relay(program, record, sender=1)[0]] == [0, 0]
    root = program.join(QUICK, 0, 2)
    with dial(program.port) as link, suppress(ConnectionError):
        link.sendall(b"".join(recorded))
        while next_frame(link):
            pass
    assert [rank.wait(10) for rank in (program.join(QUICK, 1, 2), root)] == [0, 0]
    assert "rank 0 turned away a process" in root.communicate()[1]


@pytest.mark.parametrize(
    "words",
    [
        b"",
        b"GET / HTTP/1.0\r\n\r\n",
        b"wgap" + struct.pack("<II", PROOF, 1 << 30),
        frame(HELLO, b"1\n--world 2"),
        frame(PROOF, KeyExchange("a guess").share + bytes(64)),
    ],
    ids=["silent", "stray", "oversized", "unproven", "guessing"],
)
def test_strangers_neither_join_nor_stall_a_job(program: Program, words: bytes) -> None:
    root = program.join(QUICK, 0, 2)
    with ExitStack() as stack:
        strangers = [stack.enter_context(dial(program.port)) for _ in range(200)]
        assert len(next_payload(strangers[-1])) == 32
        for stranger in strangers:
            with suppress(ConnectionError):
                stranger.sendall(words)
        assert len(os.listdir(f"/proc/{root.pid}/fd")) < 100
        assert [rank.wait(10) for rank in (program.join(QUICK, 1, 2), root)] == [0, 0]
        with suppress(ConnectionResetError):
            next_frame(strangers[-1])  # a guess is answered with a proof
            assert next_frame(strangers[-1]) == b""
    assert root.communicate()[1].count("turned away") <= 1


def test_a_rank_tells_nothing_to_a_false_rank_0(program: Program) -> None:
    with socket.create_server(("127.0.0.1", program.port)) as server:
        server.settimeout(10)
        rank, impostor = program.join(QUICK, 1, 2), KeyExchange("a guess")
        with server.accept()[0] as link:
            link.sendall(frame(PROOF, impostor.share))
            impostor.agree(impostor.share, next_payload(link)[:32])
            link.sendall(frame(PROOF, impostor.proof("root")))
            assert link.recv(1) == b""
    assert rank.wait(10) == 2


def test_another_version_is_refused(program: Program) -> None:
    """Also pins the handshake and the hello, by which any two versions must tell each other apart."""
    version = program.run("--version")[0].split()[1]
    root, keys = program.join("bench write", 0, 2, WIREGAP_TOKEN="secret"), KeyExchange("secret")
    with dial(program.port) as rank:
        keys.agree(next_payload(rank), keys.share)
        rank.sendall(frame(PROOF, keys.share + keys.proof("rank")))
        assert next_payload(rank) == keys.proof("root")
        hello = b"1\nversion 99.0\ncommand bench\nworkload write\n--budget 20s\n--world 2"
        rank.sendall(keys.first_frame("rank", HELLO, hello))
        assert root.communicate(timeout=10)[1].endswith(
            f": version is {version} on rank 0 and 99.0 on rank 1\n"
        )
    assert root.returncode == 2


def test_a_version_without_encryption_is_named_as_another_version(program: Program) -> None:
    """Its rank 0 opens with 32 random bytes and refuses with none, and its other ranks answer with 64."""
    with socket.create_server(("127.0.0.1", program.port)) as server:
        server.settimeout(10)
        rank = program.join(QUICK, 1, 2)
        with server.accept()[0] as link:
            link.sendall(frame(PROOF, os.urandom(32)) + frame(PROOF, b""))
            assert "Run one version of wiregap" in rank.communicate(timeout=10)[1] and rank.returncode == 2
    root = program.join(QUICK, 0, 2)
    with dial(program.port) as link:
        link.sendall(frame(PROOF, os.urandom(64)))
        assert root.stderr and "Run one version of wiregap" in root.stderr.readline()


@pytest.mark.parametrize("transport", ["tcp", "shm"])
def test_a_local_job_stays_on_loopback(program: Program, transport: str) -> None:
    job = program.start(f"bench allreduce --ranks 3 --transport {transport} --size 1K:8K --duration 0.2s")
    addresses: set[str] = set()
    while job.poll() is None:
        ranks = subprocess.run(["pgrep", "--session", str(job.pid)], capture_output=True, text=True).stdout
        for line in subprocess.check_output(["ss", "-Hatunp"], text=True).splitlines():
            if any(f"pid={pid}," in line for pid in ranks.split()):
                addresses.add(line.split()[4].rpartition(":")[0])
    assert addresses == {"127.0.0.1"}
