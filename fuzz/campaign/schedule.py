"""How a run's time is shared between fuzzing and minimising, and when everything must end."""

import math
import time

import psutil

from shapefuzz.fuzz.triage.inquiry import MINIMISE_SECONDS

# A run without a verdict says nothing, so it waits this long past its end for an oracle's first.
FIRST_VERDICT_SECONDS = 120.0
MOST_KINDS_SHARING = 4  # most of the kinds of failure that wait turn out to be known at once
NOTICING_SECONDS = 0.25


class Schedule:
    """`seconds` of fuzzing from when the oracles are ready, and half a timeout to minimise in.

    A case that is running at the end has the rest of its timeout, so that a hang is not missed.
    """

    def __init__(self, seconds: float | None, timeout: float, spent: float = 0.0) -> None:
        self._origin, self._timeout = time.monotonic() - spent, timeout
        self.seconds = math.inf if seconds is None else seconds
        self._left = self.seconds - spent
        self._fuzz_until = self._end = self._halfway = math.inf

    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def note_ready(self) -> None:
        if self._end == math.inf:
            self._fuzz_until = time.monotonic() + self._left
            self._end = self._fuzz_until + self._timeout / 2
        if self._halfway == math.inf:
            self._halfway = (time.monotonic() + self._fuzz_until) / 2

    def note_first_verdicts(self) -> None:
        """A lane whose start-up has taken the run's time still gets some to fuzz and triage in."""
        least = min(self.seconds / 4, self._timeout / 2)
        if self.for_fuzzing() < least:
            self._fuzz_until = time.monotonic() + least
            self._end = max(self._end, self._fuzz_until + least)

    def is_past_halfway(self) -> bool:
        return time.monotonic() > self._halfway

    def for_fuzzing(self) -> float:
        return self._fuzz_until - time.monotonic()

    def to_the_end(self) -> float:
        return self._end - time.monotonic()

    def to_first_verdict(self) -> float:
        return self.to_the_end() + FIRST_VERDICT_SECONDS

    def grace(self) -> float:
        """From the end until the last case that may start has had its timeout."""
        if self._end == math.inf:
            return 0.0
        return max(self._fuzz_until + self._timeout + NOTICING_SECONDS - self._end, 0.0)

    def for_minimising(self, kinds_waiting: int) -> float:
        # A failure takes three searches: to cut it, to simplify it and to measure its scope.
        share = self.to_the_end() / (3 * min(max(kinds_waiting, 1), MOST_KINDS_SHARING))
        return min(MINIMISE_SECONDS, share)


class StrictSchedule(Schedule):
    """`seconds` for everything, from the start of this process to the writing of its report."""

    def __init__(self, seconds: float, timeout: float, spent: float = 0.0) -> None:
        super().__init__(seconds, timeout, spent)
        age = time.time() - psutil.Process().create_time()
        self._end = time.monotonic() + self._left - age - min(2 + seconds / 100, 30)
        self._fuzz_until = self._end - min(seconds / 10, 300)
