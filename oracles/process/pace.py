"""Tells a compiler's hang from a long compile, when the run ends before the program's timeout."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from shapefuzz.oracles.process.clocks import Stopwatch

SHORTEST_STALL = 5.0  # seconds, however short the timeout is
TIMES_STILLER = 3
TIMES_SLOWER = 10  # symbolic sizes alone make a compile several times dearer
LEAST_SHARE_OF_ALLOWANCE = 0.25  # of the time that is allowed for compiling


class Hang(NamedTuple):
    """A program that is cut off has hung if it has reached either of these seconds."""

    still: float = math.inf
    own: float = math.inf

    def seconds_away(self, watch: Stopwatch) -> float:
        return min(self.still - watch.still, self.own - watch.own)

    def describe(self, watch: Stopwatch) -> str:
        why = f"had made no progress for {watch.still:.0f} s"
        if watch.still < self.still:
            why = f"had taken over {TIMES_SLOWER} times as long as any program before it"
        return f"gave no answer in {watch.elapsed:.0f} s, and {why} when the time ran out"


@dataclass
class Pace:
    """What the programs that have finished on one oracle took."""

    timeout: float
    compile_seconds: float
    _stillest: float = 0.0
    _by_tier: dict[str | None, tuple[float, int]] = field(default_factory=dict)  # slowest, largest

    def note(self, watch: Stopwatch, tier: str | None = None, size: int = 0) -> None:
        """What has no `size`, such as a worker's start, says nothing of a compile's length."""
        self._stillest = max(self._stillest, watch.stillest)
        if size:
            slowest, largest = self._by_tier.get(tier, (0.0, 0))
            self._by_tier[tier] = max(slowest, watch.own), max(largest, size)

    def hang(self, tier: str | None = None, size: int = 0) -> Hang:
        if not self.compile_seconds:  # the whole timeout fits into a run's overtime
            return Hang()
        still = max(self.timeout, SHORTEST_STALL, TIMES_STILLER * self._stillest)
        if not size or tier not in self._by_tier:
            return Hang(still)
        slowest, largest = self._by_tier[tier]
        least = max(self.timeout, LEAST_SHARE_OF_ALLOWANCE * self.compile_seconds)
        return Hang(still, max(least, TIMES_SLOWER * slowest * max(size / largest, 1)))
