"""Turns a failure into a finding: runs it again, minimises it and says what else is known."""

import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.options import UNCOMPILED, without_tier
from shapefuzz.fuzz.minimiser.kernel_passes import passes_for
from shapefuzz.fuzz.minimiser.search import Rounds, minimise, minimise_in_rounds
from shapefuzz.fuzz.triage.attribution import remarks_on, responsible_pass, second_opinions
from shapefuzz.fuzz.triage.failure import UNMINIMISED
from shapefuzz.fuzz.triage.failure import Failure as Failure
from shapefuzz.fuzz.triage.first_node import cut, fewest_nodes
from shapefuzz.fuzz.triage.shrinking import StillFails, needed_before
from shapefuzz.fuzz.triage.tiers import cheapest, is_one_parts, of_a_known_part, parts_at_fault
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.kernels.oracle import KernelOracle
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.regressions.baselines import baselines
from shapefuzz.regressions.environment import environment
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.replay import run_alone
from shapefuzz.regressions.signature import Signature
from shapefuzz.regressions.symptom import LEAKING, OF_A_DEFECT, symptom

REPEATS = 3
# On a compiler, an error's candidates cannot share a pack, and its words already identify it.
IN_PACKS, AT_AN_ERROR = Rounds(14, 16, 2), Rounds(4, 8, 1)
MINIMISE_SECONDS = 120.0

# A new finding, a known one, one that may well be known, or a failure that does not count.
Conclusion = Finding | Signature | Literal["unsettled"] | None


def _first_to_go_wrong(checker: Checker, failure: Failure) -> Failure:
    """The failure of the earliest node that fails as an output, in whatever way.

    A wrong shape or value that stays inside a graph shows as some later op's error, and would be
    reported once for each op that can come after it.
    """
    hides_nodes = failure.verdict.kind in ("error", "crash") or failure.symptom == LEAKING
    # An eager library shows every node, but only as the last write leaves it.
    if checker.oracle.eager and not hides_nodes and not failure.case.writes:
        return failure
    # On a compiler each cut would be a compile, and its minimiser tries them too.
    if checker.oracle.tiers or checker.oracle.file or failure.symptom.kind == OF_A_DEFECT:
        return failure
    tried: dict[int, Failure] = {}

    def goes_wrong(count: int) -> bool:
        case = cut(failure.case, count)
        tried[count] = Failure(case, checker.check([case])[0], failure.seed)
        # A defect would have explained the whole case, if that were all that is wrong with it.
        return tried[count].verdict.failed and tried[count].symptom.kind != OF_A_DEFECT

    count = fewest_nodes(len(failure.case.nodes) - 1, goes_wrong)
    return tried[count] if count else failure


def _recognised(
    checker: Checker, failure: Failure, known: Collection[Signature]
) -> Signature | None:
    """The known bug that a failure is, where that shows without minimising it."""
    oracle = checker.oracle
    if key := failure.signature(oracle).among(known):
        return key
    if failure.symptom.kind == OF_A_DEFECT:
        return None
    if oracle.tiers and failure.symptom.wording:  # not worth the compiles that rule promotion out
        plain = (key for key in known if (key.oracle, key.ops) == (oracle.label, ()))
        return min((key for key in plain if key.symptom.covers(failure.symptom)), default=None)
    own = [failure.signature(oracle, name) for name in oracle.passes()]
    of_passes = sorted(key for key in known if key.traits == ("pass",))
    keys = {key.ops[-1]: key for key in of_passes if any(s.may_shrink_to(key) for s in own)}
    culprit = responsible_pass(checker, failure.case, keys)
    return keys[culprit] if culprit else None


@dataclass
class _Inquiry:
    """All that is known of a failure so far, which makes a finding whenever the time runs out."""

    checker: Checker
    failure: Failure
    known: Collection[Signature]
    seconds: float
    recognised: Signature | None = None
    counts: bool = True
    is_flaky: bool = False
    varies: bool = False
    is_finished: bool = False
    after: tuple[Case, ...] = ()
    culprit: str | None = None
    remarks: list[str] = field(default_factory=list)

    def pursue(self, earlier: Callable[[], Sequence[Case]]) -> None:
        if self.checker.oracle.tiers and self._is_known_at_its_tier():
            return
        self.failure = _first_to_go_wrong(self.checker, self.failure)
        self.recognised = _recognised(self.checker, self.failure, self.known)
        if self.recognised:
            return
        # Most of a compiler's wrong results are repeats, which are not worth its warm worker.
        first = self.failure
        puts_it_off = bool(self.checker.oracle.tiers) and not first.symptom.wording
        if not puts_it_off and self._needs_others(earlier):
            return
        is_minimal = self._minimise()
        is_unconfirmed = puts_it_off and self.failure is first
        if not self.recognised and not (is_unconfirmed and self._needs_others(earlier)):
            self.culprit = responsible_pass(self.checker, self.failure.case)
            self.is_finished = is_minimal
            self._blame_parts()

    def _needs_others(self, earlier: Callable[[], Sequence[Case]]) -> bool:
        """Whether it passes in a fresh worker, which ends the inquiry."""
        if self._comes_back():
            return False
        self._seek_among(earlier())
        self.is_finished = True
        return True

    def _is_known_at_its_tier(self) -> bool:
        checker, known = self.checker, self.known
        self.recognised = _recognised(checker, self.failure, known)
        if not self.recognised:
            self.failure = failure = cheapest(checker, self.failure)
            found = _recognised(checker, failure, known)
            self.recognised = found or of_a_known_part(checker, failure, known)
        return self.recognised is not None

    def _blame_parts(self) -> None:
        parts = parts_at_fault(self.checker, self.failure.case)
        if len(parts) == 1 and is_one_parts(self.failure):
            [self.culprit] = parts
        elif parts:
            self.remarks.append(f"It passes without {' or '.join(parts)}.")

    def _alone(self) -> Verdict:
        """Runs the case in a fresh worker, and notes the words of its error that have changed."""
        failure, verdict = self.failure, run_alone(self.checker, self.failure.case)
        if not failure.is_like(verdict) and verdict.node == failure.verdict.node:
            joined = failure.symptom.joined(symptom(verdict.kind, verdict.message))
            self.failure = replace(failure, wording=joined.wording) if joined else failure
        return verdict

    def _comes_back(self) -> bool:
        again = [self._alone()]
        if self.failure.wording or not self.failure.is_like(again[0]):
            again += [self._alone() for _ in range(REPEATS - 1)]
        repeats = list(filter(self.failure.is_like, again))
        self.is_flaky = len(repeats) < len(again)
        self.varies = self.is_flaky or repeats[0].checksum != self.failure.verdict.checksum
        return bool(repeats)

    def _minimise(self) -> bool:
        """Whether the minimiser came to its end."""
        checker, first = self.checker, self.failure
        tries, end = REPEATS if self.varies else 1, time.monotonic() + self.seconds
        fails = StillFails(checker, first, tries, self.known, end)
        if isinstance(oracle := checker.oracle, KernelOracle):
            smaller = minimise(first.case, fails, passes_for(oracle.declaration), oracle.adapted)
        elif oracle.tier_of(first.case) in (None, UNCOMPILED):
            smaller = minimise(first.case, fails)
        else:
            rounds = AT_AN_ERROR if first.symptom.wording else IN_PACKS
            smaller = minimise_in_rounds(first.case, fails.first_failing, rounds)
        self.recognised = fails.recognised
        if self.recognised:
            return True
        self.failure = fails.smallest or first  # in case there is no time to confirm it
        checks = [run_alone(checker, smaller)]
        # In a pack, a candidate may fail only because its loops are fused with another's.
        while not first.is_like(checks[0]) and fails.steps[:-1]:
            del fails.steps[-1]
            smaller = fails.steps[-1]
            checks = checker.check([smaller])
        if first.symptom.kind == "value":  # to see if it varies
            checks += [checker.check([smaller])[0], run_alone(checker, smaller)]
        if confirmed := list(filter(first.is_like, checks)):
            self.failure = replace(first, case=smaller, verdict=confirmed[0])
            self.is_flaky |= len(confirmed) < len(checks)
            self.varies |= self.is_flaky or len({v.checksum for v in confirmed}) > 1
        else:
            self.failure = first
            self.remarks.append("It is not minimised: the smaller case passed in a fresh worker.")
        return not fails.is_spent

    def _seek_among(self, earlier: Sequence[Case]) -> None:
        """For a failure that does not come back alone."""
        kind, end = self.failure.verdict.kind, time.monotonic() + self.seconds
        self.after = needed_before(self.checker, self.failure, earlier, end)
        if self.after:
            self.varies = self.is_flaky = False
            count = len(self.after)
            self.remarks.append(
                f"It passes alone, and fails after {count} other case(s) in one process."
            )
        elif kind == "memory":
            self.counts = False  # the machine may have been short of it
        else:
            self.remarks.append(f"It failed once ({kind}), and not in {REPEATS} fresh workers.")

    def finding(self) -> Finding:
        kind = self.failure.verdict.kind
        remarks = self.remarks + [UNMINIMISED] * (not self.is_finished)
        remarks += [f"It passes without the optimiser's pass {self.culprit}."] * bool(self.culprit)
        return self.failure.finding(
            self.checker.oracle,
            self.after,
            kind="nondeterministic" if self.varies and kind == "value" else kind,
            flaky=self.is_flaky,
            optimiser_pass=self.culprit,
            remarks=tuple(remarks),
            environment=environment(self.checker),
        )


def _with_remarks(checker: Checker, finding: Finding, others: Sequence[Checker]) -> Finding:
    if isinstance(oracle := checker.oracle, KernelOracle):
        advice = oracle.advice_on(finding.case) if finding.facts.kind == "value" else []
        return finding.amended(remarks=(*finding.facts.remarks, *advice))
    elsewhere = second_opinions(others, finding.case, checker.seconds_left)
    return finding.amended(
        elsewhere={title: verdict.kind for title, verdict in elsewhere.items()},
        remarks=(
            *finding.facts.remarks,
            *baselines(checker, finding),
            *remarks_on(checker, finding.case, elsewhere),
        ),
    )


def triage(
    checker: Checker,
    failure: Failure,
    *,
    earlier: Callable[[], Sequence[Case]] = tuple,
    others: Sequence[Checker] = (),
    known: Collection[Signature] = (),
    seconds: float = MINIMISE_SECONDS,
) -> Conclusion:
    """`earlier` gives the cases that ran just before, and `others` the oracles to compare with.

    `seconds` are for minimising. At the checker's cutoff, it concludes from what it has.
    """
    if len(checker.oracle.tiers) < 2:  # it ignores a case's tier, which a replay would then obey
        options = without_tier(failure.case.options)
        failure = replace(failure, case=replace(failure.case, options=options))
    inquiry = _Inquiry(checker, failure, known, seconds)
    with suppress(OutOfTime):
        inquiry.pursue(earlier)
    if inquiry.recognised or not inquiry.counts:
        return inquiry.recognised
    finding = inquiry.finding()
    key = finding.signature()
    if same := key.among(known):
        return same
    is_hurried = not inquiry.is_finished and seconds < MINIMISE_SECONDS
    if is_hurried and any(map(key.may_shrink_to, known)):
        return "unsettled"
    return _with_remarks(checker, finding, others)
