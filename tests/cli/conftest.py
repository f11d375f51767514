import os
import shlex
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest


class Program:
    """Starts wiregap in a folder of its own, and ends whatever a test leaves running."""

    def __init__(self, path: Path, folder: Path) -> None:
        self.path, self.folder = path, folder
        self.started: list[subprocess.Popen[str]] = []
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start(self, line: str, **options: Any) -> subprocess.Popen[str]:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        argv = [self.path, *shlex.split(line)]
        self.started.append(
            subprocess.Popen(argv, cwd=self.folder, text=True, start_new_session=True, **options)
        )
        return self.started[-1]

    def join(self, line: str, rank: int, world: int, **variables: str) -> subprocess.Popen[str]:
        place = f"--rank {rank} --world {world} --rendezvous 127.0.0.1:{self.port}"
        return self.start(f"{line} {place}", env=os.environ | variables)

    def run(self, line: str, code: int = 0) -> tuple[str, str]:
        process = self.start(line)
        out, err = process.communicate(timeout=60)
        assert process.returncode == code, err
        return out, err


@pytest.fixture
def program(wiregap: Path, tmp_path: Path) -> Iterator[Program]:
    program = Program(wiregap, tmp_path)
    yield program
    for process in program.started:
        with process, suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
