"""Puts a failure down to a known bug or to a new one, in one task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.inquiry import MINIMISE_SECONDS, Earlier, Inquiry
from shapefuzz.fuzz.triage.known import KnownBugs
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.regressions.finding import Finding

MOST_SLIDES = 2  # of one failure into other new bugs, after which its case is kept as it was cut


@dataclass
class Conclusion:
    bug: Finding | None = None  # to which the failure belongs, unless the time ran out
    found: list[Finding] = field(default_factory=list)  # new bugs, of which that may be one
    counts: bool = True  # or else the machine was to blame


@dataclass
class _Triage:
    checker: Checker
    known: KnownBugs
    others: Sequence[Checker]
    seconds: float
    conclusion: Conclusion = field(default_factory=Conclusion)

    def bug_of(self, failure: Failure, earlier: Earlier = tuple) -> Finding | None:
        """None if the failure does not count."""
        inquiry = Inquiry(self.checker, failure, self.known, self.seconds)
        bug = self.known.holding(inquiry.failure)
        with suppress(OutOfTime):  # what lies in no scope is then new, as it stands
            bug = bug or inquiry.cut_down(earlier)
        if bug is None:
            return self._new_bug_of(inquiry) if inquiry.counts else None
        if bug.facts.id not in self.known.confirmed:
            self._confirm(bug)
        return bug

    def _confirm(self, bug: Finding) -> None:
        """A control that fails is a new failure, unless it lies in another bug's scope."""
        failing = self.known.failing_controls(bug)
        self.known.doubted.add(bug.facts.id)
        try:
            for control in failing:
                self.bug_of(control)
        finally:
            self.known.doubted.remove(bug.facts.id)
        self.known.confirmed[bug.facts.id] = bug

    def _new_bug_of(self, cut: Inquiry) -> Finding:
        """The minimiser may slide into a second new bug, whose scope then keeps it out."""
        for slides in range(MOST_SLIDES + 1):
            inquiry = replace(cut, remarks=list(cut.remarks))
            with suppress(OutOfTime):
                if slides < MOST_SLIDES:
                    inquiry.simplify()
                inquiry.blame()
            finding = self.known.add(inquiry.finding(self.others))
            self.conclusion.found.append(finding)
            if not inquiry.is_finished or inquiry.passes_alone or self.known.holding(cut.failure):
                break
        return finding


def triage(
    checker: Checker,
    failure: Failure,
    known: KnownBugs,
    *,
    earlier: Earlier = tuple,
    others: Sequence[Checker] = (),
    seconds: float = MINIMISE_SECONDS,
    looks_further: bool = False,
) -> Conclusion:
    """`others` are the oracles to compare with, and `seconds` are for each search. A known
    bug's first failure is also searched for a second bug, as is any if it `looks_further`.
    """
    task = _Triage(checker, known, others, seconds)
    conclusion, met = task.conclusion, set(known.confirmed)
    with suppress(OutOfTime):
        conclusion.bug = bug = task.bug_of(failure, earlier)
        conclusion.counts = bug is not None
        if bug and (looks_further or bug.facts.id not in met) and not conclusion.found:
            for other in known.failing_beside(bug, failure):
                task.bug_of(other)
    return conclusion
