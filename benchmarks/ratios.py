"""One speed against another, on a machine whose own speed drifts."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

FEWEST_PAIRS = 6  # with fewer, even the whole range holds the median less than 95% of the time


@dataclass(frozen=True)
class Ratio:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.3f} [{self.low:.3f}, {self.high:.3f}]"


@dataclass(frozen=True)
class Comparison:
    our_rate: float
    peer_rate: float
    ratio: Ratio
    peer_against_itself: Ratio


def median_ratio(tops: Sequence[float], bottoms: Sequence[float]) -> Ratio:
    """With the sign test's 95% interval, which assumes nothing about the distribution."""
    ratios = sorted(top / bottom for top, bottom in zip(tops, bottoms, strict=True))
    n = len(ratios)
    trim = max(k for k in range(n) if 40 * sum(math.comb(n, i) for i in range(k + 1)) <= 2**n)
    return Ratio(statistics.median(ratios), ratios[trim], ratios[-1 - trim])


def compare(ours: Callable[[], float], peer: Callable[[], float], pairs: int) -> Comparison:
    """Each run of the peer has ours on one side and its own repeat on the other, and the sides alternate."""
    our_rates: list[float] = []
    peer_rates: list[float] = []
    repeats: list[float] = []
    order = [(ours, our_rates), (peer, peer_rates), (peer, repeats)]
    for _ in range(pairs):
        for measure, rates in order:
            rates.append(measure())
        order.reverse()
    return Comparison(
        statistics.median(our_rates),
        statistics.median(peer_rates),
        median_ratio(our_rates, peer_rates),
        median_ratio(repeats, peer_rates),
    )
