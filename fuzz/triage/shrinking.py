"""Makes a failure smaller: its case, or the list of cases that must run before it."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from shapefuzz.engine.graph.case import Case
from shapefuzz.fuzz.minimiser.search import Enough
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.tiers import of_a_known_part
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.regressions.replay import run_alone
from shapefuzz.regressions.signature import Signature

MOST_TRIES = 3000
HURRIED_TIMEOUT = 0.5


@dataclass
class StillFails:
    """The minimiser's predicate. It ends the search at a known bug, or when its budget is spent."""

    checker: Checker
    first: Failure
    tries: int  # for each case
    known: Collection[Signature]
    end: float
    calls: int = 0
    is_spent: bool = False
    recognised: Signature | None = None
    smallest: Failure | None = None
    steps: list[Case] = field(default_factory=list)  # that failed in a pack, the smallest last

    def __call__(self, case: Case) -> bool:
        with self._a_try():
            return any(self._fails(case) for _ in range(self.tries))

    def first_failing(self, cases: Sequence[Case]) -> int | None:
        """Wrong results are sought in one pack. An error would only spoil it."""
        if self.first.verdict.kind in ("error", "crash", "timeout", "memory"):
            return next((i for i, case in enumerate(cases) if self(case)), None)
        with self._a_try():
            pairs = enumerate(zip(cases, self.checker.glance(cases)))
            place = next((i for i, pair in pairs if self._notes(*pair)), None)
            if place is not None and self.smallest:
                was_whole = not self.steps or len(self.steps[-1].nodes) > 1
                self.steps.append(cases[place])
                if was_whole and not self.recognised:
                    self.recognised = of_a_known_part(self.checker, self.smallest, self.known)
            return place

    @contextmanager
    def _a_try(self) -> Iterator[None]:
        self.calls += 1
        self.is_spent = self.calls > MOST_TRIES or time.monotonic() > self.end
        if self.recognised or self.is_spent:
            raise Enough
        try:
            yield
        except OutOfTime:
            self.is_spent = True
            raise Enough from None

    def _fails(self, case: Case) -> bool:
        checker = self.checker
        # Each step towards a smaller hang costs a timeout. The result is confirmed in full.
        is_hurried = self.first.verdict.kind == "timeout" and checker.oracle.eager
        timeout = min(checker.limits.timeout, HURRIED_TIMEOUT) if is_hurried else None
        [verdict] = checker.check([case], timeout=timeout)
        return self._notes(case, verdict, is_hurried=is_hurried)

    def _notes(self, case: Case, verdict: Verdict, *, is_hurried: bool = False) -> bool:
        if not self.first.is_like(verdict):
            return False
        failure = replace(self.first, case=case, verdict=verdict)
        self.recognised = failure.signature(self.checker.oracle).among(self.known)
        if not is_hurried:
            self.smallest = failure
        return True


def needed_before(
    checker: Checker, failure: Failure, earlier: Sequence[Case], end: float
) -> tuple[Case, ...]:
    """Few of the `earlier` cases after which the failure comes back, or none if it does not."""

    def brings_it_back(cases: Sequence[Case]) -> bool:
        return bool(cases) and failure.is_like(run_alone(checker, failure.case, cases))

    kept = list(earlier)
    if not brings_it_back(kept):
        return ()
    width = len(kept)
    while width > 1:
        width = (width + 1) // 2
        for start in reversed(range(0, len(kept), width)):
            if time.monotonic() > end:
                return tuple(kept)
            fewer = kept[:start] + kept[start + width :]
            kept = fewer if brings_it_back(fewer) else kept
    return tuple(kept)
