"""Tells whether one build of a library shows the failure that is being followed."""

import math
import time
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from shapefuzz.engine.graph.case import Case
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.checker import Checker, Lab
from shapefuzz.oracles.judging.verdict import Pack, Verdict
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.process.nursery import Unavailable
from shapefuzz.regressions.replay import run_alone, run_packed
from shapefuzz.regressions.symptom import Symptom, symptom

MOST_SAMPLES = 20  # runs of the failing build, from which the rate of failure is estimated
SAMPLING_SECONDS = 5.0  # after which a case that has behaved alike every time is sampled no more
STEADY_TRIES = 2
RISK = 0.001  # of taking a build that has a flaky failure for one that has not


class Outcome(Enum):
    SAME = "fails"
    PASSES = "passes"
    OTHER = "fails another way"
    REFUSES = "does not support the case"
    UNTESTED = "cannot be tested"


class BuildResult(NamedTuple):
    outcome: Outcome
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.outcome.value} ({brief(self.detail)})" if self.detail else self.outcome.value


def brief(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 240 else f"{line[:120]} ... {line[-115:]}"


@dataclass
class Predicate:
    """The first build that it looks at must fail: that one sets the number of tries."""

    case: Case
    oracle: Oracle
    limits: Limits
    wanted: Symptom | None = None  # for a case that is no finding, the first failure met
    after: tuple[Case, ...] = ()
    may_vary: bool = False
    pack: Pack | None = None
    hits: int = 0
    samples: int = 0

    @property
    def is_flaky(self) -> bool:
        return self.hits < self.samples

    @property
    def tries(self) -> int:
        if not self.is_flaky and not self.may_vary:
            return STEADY_TRIES
        rate = (self.hits + 1) / (self.samples + 2)  # Laplace's rule, which is never 0 or 1
        return math.ceil(math.log(RISK) / math.log(1 - rate))

    def in_interpreter(self, python: str) -> BuildResult:
        """Raises Unavailable if the library does not start there."""
        oracle = copy(self.oracle)
        oracle.python = python
        with Lab(self.limits) as lab:
            try:
                checker = lab.checker(oracle)
            except Unavailable as reason:
                problem = str(reason).removeprefix(f"{python}: ")
                raise Unavailable(f"it does not start: {problem}") from None
            return self.on(checker)

    def on(self, checker: Checker, case: Case | None = None) -> BuildResult:
        """`case` is a part of the case, to be run in its place."""

        def run() -> BuildResult:
            if self.pack:
                return self._result_of(run_packed(checker, case or self.case, self.pack))
            return self._result_of(run_alone(checker, case or self.case, self.after))

        try:
            return _telling(self._repeated(run) if self.hits else self._sampled(run))
        except Unavailable as reason:
            return BuildResult(Outcome.UNTESTED, str(reason))

    def _repeated(self, run: Callable[[], BuildResult]) -> list[BuildResult]:
        seen = [run()]
        while len(seen) < self.tries and seen[-1].outcome in (Outcome.PASSES, Outcome.OTHER):
            seen.append(run())
        return seen

    def _sampled(self, run: Callable[[], BuildResult]) -> list[BuildResult]:
        seen: list[BuildResult] = []
        deadline = time.monotonic() + SAMPLING_SECONDS
        while len(seen) < MOST_SAMPLES:
            seen.append(run())
            outcomes = {sighting.outcome for sighting in seen}
            is_steady = len(outcomes) == 1 and (Outcome.SAME in outcomes or not self.may_vary)
            if is_steady and len(seen) >= STEADY_TRIES and time.monotonic() > deadline:
                break
        self.hits, self.samples = sum(s.outcome is Outcome.SAME for s in seen), len(seen)
        return seen

    def _result_of(self, verdict: Verdict) -> BuildResult:
        if verdict.kind == "agree":
            return BuildResult(Outcome.PASSES)
        if not verdict.judged:
            refused = verdict.kind == "unsupported"
            return BuildResult(Outcome.REFUSES if refused else Outcome.UNTESTED, verdict.message)
        seen = symptom(verdict)
        self.wanted = self.wanted or seen
        outcome = Outcome.SAME if self.wanted.covers(seen) else Outcome.OTHER
        return BuildResult(outcome, f"{verdict.kind}: {verdict.message}")


def _telling(seen: list[BuildResult]) -> BuildResult:
    """One sight of the failure outweighs all else, and a build passes only if it always does."""
    order = [Outcome.SAME, Outcome.OTHER, Outcome.REFUSES, Outcome.UNTESTED, Outcome.PASSES]
    return min(seen, key=lambda sighting: order.index(sighting.outcome))
