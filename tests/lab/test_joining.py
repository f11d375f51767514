"""Where rank 0 listens, and where a rank finds its token, on hosts with their own names and mounts."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from lab.hosts import RENDEZVOUS_PORT, Hosts, connect
from lab.link import Link

QUICK = "bench write --transport tcp --duration 0.1s --timeout 5s"


@pytest.fixture(scope="module")
def hosts() -> Iterator[Hosts]:
    """Host 0 has 192.0.2.1, 192.0.2.101 and 192.0.2.201."""
    with connect([Link()] * 2) as connected:
        more = "ip addr add 192.0.2.101/24 dev e0 && ip addr add 192.0.2.201/24 dev e0"
        connected.run_each([more])[0].output()
        yield connected


def knowing(folder: Path, host: int, addresses: str) -> str:
    """A command after which this host, and only this one, knows node0 by these addresses."""
    file = folder / f"hosts{host}"
    file.write_text("127.0.0.1 localhost\n" + "".join(f"{each} node0\n" for each in addresses.split()))
    return f"mount --bind {file} /etc/hosts && export RESOLV_MULTI=on"


# Prints the addresses on which wiregap listens, once it does.
LISTENING = """
    until ss -Hltnp | grep -q '"wiregap"'; do sleep 0.02; done; sleep 0.1
    ss -Hltnp | awk '/"wiregap"/ { sub(/:[0-9]+$/, "", $4); print $4 }' | sort"""


@pytest.mark.parametrize(
    "known_here, known_there, expected",
    [
        ("192.0.2.101", "192.0.2.101", "192.0.2.101"),
        ("127.0.1.1 192.0.2.1 192.0.2.101 192.0.2.1 192.0.2.77", "192.0.2.101", "192.0.2.1 192.0.2.101"),
        ("127.0.1.1", "192.0.2.201", "0.0.0.0"),
        ("192.0.2.77", "192.0.2.201", "0.0.0.0"),
    ],
    ids=["one-address", "several-addresses", "debian", "nat"],
)
def test_rank_0_listens_on_its_own_addresses_of_the_name(
    wiregap: Path, hosts: Hosts, tmp_path: Path, known_here: str, known_there: str, expected: str
) -> None:
    line = f"{wiregap} {QUICK} --world 2 --rendezvous node0:{RENDEZVOUS_PORT} --rank"
    seen = tmp_path / "seen"
    root, other = hosts.run_each(
        [
            f"{knowing(tmp_path, 0, known_here)}; {line} 0 >&2 & {LISTENING}; touch {seen}; wait $!",
            f"{knowing(tmp_path, 1, known_there)}; until [[ -e {seen} ]]; do sleep 0.02; done; {line} 1",
        ],
        seconds=20,
    )
    other.output()
    assert root.output().split() == expected.split()


def test_rank_0_says_where_it_listened_in_vain(wiregap: Path, hosts: Hosts, tmp_path: Path) -> None:
    line = f"{wiregap} bench write --timeout 1s --world 2 --rendezvous node0:{RENDEZVOUS_PORT} --rank 0"
    (root,) = hosts.run_each([f"{knowing(tmp_path, 0, '192.0.2.101')}; {line}"])
    assert root.code == 3 and f"node0:{RENDEZVOUS_PORT} (listening on 192.0.2.101)" in root.stderr


@pytest.mark.parametrize(
    "on_this_host, expected", [(2, "127.0.0.1"), (1, "192.0.2.101")], ids=["local", "not"]
)
def test_rank_0_listens_as_narrowly_under_pmix(
    wiregap: Path, hosts: Hosts, tmp_path: Path, on_this_host: int, expected: str
) -> None:
    """Both ranks run on host 0, whatever they are told. Rank 1 waits until rank 0's socket was seen."""
    (tmp_path / "rank").write_text(
        f"""export OMPI_COMM_WORLD_LOCAL_SIZE={on_this_host}
        if ((PMIX_RANK == 1)); then {LISTENING}; fi
        exec {wiregap} {QUICK} >&2"""
    )
    mpirun = (
        f"mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -n 2 bash {tmp_path}/rank"
    )
    line = f"{knowing(tmp_path, 0, '192.0.2.101')}; unshare --uts bash -c 'hostname node0 && {mpirun}'"
    assert hosts.run_each([line], seconds=30)[0].output().split() == [expected]


@pytest.mark.parametrize(
    "setup, expected",
    [
        ("mount -o remount,ro $PWD/home", "tmp/wiregap-token-0"),
        ("chown 1234 home", "tmp/wiregap-token-0"),
        (
            'echo "root:x:0:0::$HOME:/bin/sh" >passwd; mount --bind passwd /etc/passwd; unset HOME',
            "home/.wiregap-token",
        ),
    ],
    ids=["read-only", "another-users", "unset"],
)
def test_ranks_meet_whatever_their_home_folder_is(
    wiregap: Path, hosts: Hosts, tmp_path: Path, setup: str, expected: str
) -> None:
    line = f"{wiregap} {QUICK} --world 2 --rendezvous 127.0.0.1:{RENDEZVOUS_PORT} --rank"
    script = f"{own_folders(tmp_path)}; {setup}; {line} 1 & {line} 0 >&2; wait $!; find home tmp -type f"
    assert hosts.run_each([script])[0].output().split() == [expected]


def test_another_users_token_file_is_refused(wiregap: Path, hosts: Hosts, tmp_path: Path) -> None:
    plant = "seq 100 >home/.wiregap-token; chmod 600 home/.wiregap-token; chown 1234 home/.wiregap-token"
    line = f"{wiregap} {QUICK} --world 2 --rendezvous 127.0.0.1:{RENDEZVOUS_PORT} --rank 0"
    (rank,) = hosts.run_each([f"{own_folders(tmp_path)}; {plant}; {line}"])
    assert rank.code == 2 and "belongs to another user" in rank.stderr


def own_folders(folder: Path) -> str:
    """Commands that enter the folder, and give it a home and a tmp that end with the shell."""
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    mounts = "mount -t tmpfs home home; mount -t tmpfs tmp tmp"
    return f"set -e; cd {folder}; {mounts}; export HOME=$PWD/home TMPDIR=$PWD/tmp"
