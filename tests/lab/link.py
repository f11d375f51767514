"""What a scenario says about one port."""

import shlex
from dataclasses import dataclass

from lab.shell import SCRIPTS

# Preamble, gap and checksum, which tc does not see. With them a link's rate is its true Ethernet rating.
ETHERNET_OVERHEAD = 24


@dataclass(frozen=True)
class Cut:
    """Cuts one port of the switch while a command runs."""

    port: int
    seconds: float
    period: float = 0  # or only once
    silent: bool = False  # the port keeps its carrier, and only its packets are dropped

    @property
    def prefix(self) -> str:
        how = "silent" if self.silent else "carrier"
        return f"{shlex.quote(str(SCRIPTS / 'cut.sh'))} {self.port} {how} {self.seconds} {self.period}"


@dataclass(frozen=True)
class Link:
    """Shapes what the port sends. Without a rate the CPU sets the speed."""

    mbit: float | None = None
    delay_ms: float = 0
    loss_percent: float = 0
    mtu: int = 4200  # of the interface. RoCE takes the power of two that fits.
    up: bool = True
    flow_mbit: float | None = None  # the most for one connection, as on one member of a bond
    both_ways: bool = False  # what it receives is shaped too, as on a real switch
