"""What is installed runs anywhere, and its package asks for no vendor's library."""

import os
import re
import subprocess
from pathlib import Path

from cli.conftest import Program


def output_of(*argv: object) -> str:
    return subprocess.check_output([str(word) for word in argv], text=True, timeout=120)


def test_an_install_can_be_moved(program: Program) -> None:
    output_of("cmake", "--install", program.path.parents[1], "--prefix", program.folder / "first")
    prefix = (program.folder / "first").rename(program.folder / "with a space")
    (program.folder / "link").symlink_to(prefix / "bin/wiregap")
    program.path = program.folder / "link"
    assert "GB/s" in program.run("bench write --transport ucx --duration 0.1s")[0]
    assert program.run("bench allreduce --library mpi --transport shm -s 1K -n 4")[1] == ""

    commands = re.findall(r"^  (\w+)  ", program.run("--help")[0], re.MULTILINE)
    page = (prefix / "share/man/man1/wiregap.1").read_text().partition("COMMANDS")[2].partition(".SH")[0]
    assert sorted(re.findall(r"^\.B\w? (\w+)", page, re.MULTILINE)) == sorted(commands)


def test_the_package_only_suggests_vendors_libraries(wiregap: Path, tmp_path: Path) -> None:
    output_of("cpack", "--config", wiregap.parents[1] / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("wiregap_*.deb")
    depends, suggests = (output_of("dpkg-deb", "--field", package, name) for name in ("Depends", "Suggests"))
    assert "libhwloc" in depends and not re.search("verbs|ucx|gloo|mpi|pmix|cuda|nccl", depends)
    assert "libibverbs" in suggests
    (tarball,) = tmp_path.glob("wiregap-*.tar.gz")
    for listing in (output_of("dpkg-deb", "--contents", package), output_of("tar", "tf", tarball)):
        modules = re.findall(r"lib/wiregap/(\S+)", listing)
        assert sorted(modules) == sorted(os.listdir(wiregap.parents[1] / "lib/wiregap"))
