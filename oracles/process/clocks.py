"""The two clocks on a running program: the time that it has had, and the time that is left."""

import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LONGEST_TICK = 0.5  # seconds. A longer gap between two looks means that the machine was suspended
LEAST_SHARE_OF_TIMEOUT = 0.25  # that a program must have had, to count as a hang at a cutoff
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_ASLEEP = ("S", "I", "Z")  # in any other state, a thread waits for a CPU, a disk or SIGCONT


class OutOfTime(Exception):
    """A program was stopped at a cutoff. That says nothing about the library."""


class Cutoff(NamedTuple):
    """When the caller's time ends, by `time.monotonic`."""

    at: float = math.inf
    grace: float = 0.0  # more seconds for a program that would prove to be a hang within them
    patience: float = 0.0  # more seconds for any program, where the caller must have a verdict

    @property
    def has_passed(self) -> bool:
        return time.monotonic() > self.at

    def stops(self, until_timeout: float = math.inf) -> bool:
        late = time.monotonic() - self.at
        return late > self.patience and late + until_timeout > self.grace


class _Activity(NamedTuple):
    cpu_seconds: float
    is_asleep: bool
    progress: int  # page faults and bytes mapped, which a compiler at work keeps changing


def _stat(folder: Path) -> list[bytes]:
    """The fields from the state on. The name before them may hold spaces."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()


def _activity(pid: int) -> _Activity:
    """Of a process and its descendants, such as a C++ compiler."""
    process, seconds, is_asleep, progress = Path(f"/proc/{pid}"), 0.0, True, 0
    with suppress(OSError):  # any of them may end meanwhile
        fields = _stat(process)
        seconds = sum(map(int, fields[11:15])) / _TICKS_PER_SECOND
        progress = sum(map(int, fields[7:11])) + int(fields[20])
        threads = list((process / "task").iterdir())
        is_asleep = all(_stat(thread)[0].decode() in _ASLEEP for thread in threads)
        for thread in threads:
            for child in map(_activity, map(int, (thread / "children").read_text().split())):
                seconds += child.cpu_seconds
                is_asleep &= child.is_asleep
                progress += child.progress
    return _Activity(seconds, is_asleep, progress)


class Stopwatch:
    """Counts the time in which a process computed, or slept of its own accord.

    Time in which it waited for a CPU or a disk, or was stopped, is the machine's doing.
    """

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._looked_at, self._seen = time.monotonic(), _activity(pid)
        self._charged = 0.0
        self.elapsed = 0.0  # whatever the process did, while the machine was awake
        self._elapsed_still = self._charged_still = 0.0  # since its last sign of progress
        self.stillest = 0.0

    @property
    def own(self) -> float:
        return min(self._charged, self.elapsed)  # several threads outrun the wall clock

    @property
    def still(self) -> float:
        """For how long it has slept or spun, with no new page touched and no process started."""
        return min(self._elapsed_still, self._charged_still / LEAST_SHARE_OF_TIMEOUT)

    def look(self) -> None:
        now, seen = time.monotonic(), _activity(self._pid)
        tick = min(now - self._looked_at, LONGEST_TICK)
        computed = min(max(seen.cpu_seconds - self._seen.cpu_seconds, 0), LONGEST_TICK)
        charged = tick if seen.is_asleep else computed
        self.elapsed += tick
        self._charged += charged
        if seen.progress == self._seen.progress:
            self._elapsed_still += tick
            self._charged_still += charged
        else:
            self._elapsed_still = self._charged_still = 0.0
        self.stillest = max(self.stillest, self.still)
        self._looked_at, self._seen = now, seen
