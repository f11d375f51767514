"""Runs commands, each with a time bound, wherever scripts/serve.sh was started."""

import os
import select
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SCRIPTS = Path(__file__).resolve().parent / "scripts"
START_SECONDS = 180
REPLY_SECONDS = 30


class Unavailable(Exception):
    """This machine cannot run a part of the lab. The message says why."""


def require(**packages: str) -> None:
    """Takes program="the Debian package that has it"."""
    path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
    missing = {package for program, package in packages.items() if not shutil.which(program, path=path)}
    if missing:
        raise Unavailable(f"needs the Debian packages {' '.join(sorted(missing))}")


@dataclass(frozen=True)
class Result:
    code: int  # 124, or 137, when the command ran out of time
    stdout: str
    stderr: str

    def output(self) -> str:
        """The standard output of a command that must have succeeded."""
        if self.code != 0:
            raise RuntimeError(f"exit code {self.code}\n{self.stderr}{self.stdout[-2000:]}")
        return self.stdout


class Shell:
    def __init__(self, requests: IO[bytes], replies: IO[bytes], log: Path) -> None:
        self._requests, self._replies, self._log = requests, replies, log
        self._line(time.monotonic() + START_SECONDS)

    def run(self, command: str, seconds: int = 60) -> Result:
        return self.run_together([command], seconds)[0]

    def run_together(self, commands: Sequence[str], seconds: int = 60) -> list[Result]:
        """Starts all commands at once, in the current folder, and waits for them all."""
        if self._requests.closed:
            raise RuntimeError("the lab was lost during an earlier command")
        enter = f"cd {shlex.quote(os.getcwd())}\n"
        fields = [str(seconds), str(len(commands)), *(enter + command for command in commands)]
        deadline = time.monotonic() + seconds + REPLY_SECONDS
        try:
            self._requests.write("".join(field + "\0" for field in fields).encode())
            return [self._result(deadline) for _ in commands]
        except BaseException:
            # A late reply must not pass for the answer to the next command.
            self._requests.close()
            raise

    def _result(self, deadline: float) -> Result:
        code, *sizes = map(int, self._line(deadline).split())
        return Result(code, *(self._read(size, deadline).decode(errors="replace") for size in sizes))

    def _line(self, deadline: float) -> bytes:
        line = b""
        while not line.endswith(b"\n"):
            line += self._read(1, deadline)
        return line

    def _read(self, size: int, deadline: float) -> bytes:
        data = b""
        while len(data) < size:
            ready, _, _ = select.select([self._replies], [], [], max(0, deadline - time.monotonic()))
            part = self._replies.read(size - len(data)) if ready else b""
            if not part:
                log = self._log.read_text(errors="replace")[-4000:]
                raise RuntimeError(f"the lab {'ended' if ready else 'does not answer'}:\n{log}")
            data += part
        return data


@contextmanager
def serve(argv: Sequence[str], kill: bool = False) -> Iterator[Shell]:
    """Starts a program that leads to serve.sh. It ends with its input, or by a signal if `kill` is set."""
    pipe = subprocess.PIPE
    with tempfile.NamedTemporaryFile() as log:
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=log, bufsize=0) as process:
            assert process.stdin and process.stdout
            try:
                yield Shell(process.stdin, process.stdout, Path(log.name))
            finally:
                if kill:
                    process.kill()
