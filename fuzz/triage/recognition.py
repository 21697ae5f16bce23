"""Recognises an older finding in a new one, though their signatures differ.

A signature depends on how the minimiser shrinks and on how the library words its errors, and both
change. So the older cases are run again, and compared as they fail today.
"""

from collections.abc import Iterable
from contextlib import suppress

from shapefuzz.fuzz.minimiser.order import stand_ins
from shapefuzz.fuzz.triage.attribution import responsible_pass
from shapefuzz.fuzz.triage.failure import UNMINIMISED, Failure
from shapefuzz.fuzz.triage.triage import MINIMISE_SECONDS, triage
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.kinship import are_one_bug
from shapefuzz.regressions.replay import replay, still_fails
from shapefuzz.regressions.signature import Signature
from shapefuzz.regressions.symptom import symptom


def _ops(finding: Finding) -> set[str]:
    return {node.op for node in finding.case.nodes}


def _share_an_op(old: Finding, new: Finding) -> bool:
    """Or one that the minimiser may put in its place."""
    return not _ops(new) or any(not _ops(new).isdisjoint([op, *stand_ins(op)]) for op in _ops(old))


def _may_turn_into(old: Finding, new: Finding) -> bool:
    """An eager library's wrong value is one op's, so there is no use in minimising another's.
    Nor is a compiler's worth the compiles, unless the two have their last op in common.
    """
    if new.oracle().tiers and new.facts.symptom.kind == "value":
        return any(node.op in _ops(old) for node in new.case.nodes[-1:])
    return new.facts.symptom.kind != "value" or not new.oracle().eager or _share_an_op(old, new)


def _may_be_misblamed(new: Finding, old: Finding) -> bool:
    """One pass may only prepare the graph for another, whose error then reads the same."""
    passes = {new.facts.optimiser_pass, old.facts.optimiser_pass} - {None}
    return len(passes) == 2 and new.facts.symptom.joined(old.facts.symptom) is not None


def candidates(new: Finding, older: Iterable[Finding]) -> list[Finding]:
    """Those that may be the same bug, the likeliest first. A pass's name never goes stale."""
    older = [old for old in older if old.facts.oracle == new.facts.oracle]
    twins = [old for old in older if are_one_bug(new, old)]
    twins.sort(key=lambda old: (_ops(old) != _ops(new), old.signature() != new.signature()))
    twins += [old for old in older if _may_be_misblamed(new, old)]
    kin = [
        old
        for old in older
        if old.facts.symptom.kind == new.facts.symptom.kind
        and not (old.facts.optimiser_pass or old in twins)
        and _may_turn_into(old, new)
    ]
    return twins + sorted(kin, key=lambda old: (-len(_ops(old) & _ops(new)), old.facts.id))


def is_near(old: Finding, new: Finding) -> bool:
    """A sieve for findings that are too many to run again."""
    return are_one_bug(new, old) or _may_be_misblamed(new, old) or _share_an_op(old, new)


def may_be_the_bug_of(rough: Finding, old: Finding) -> bool:
    """Whether a finding that is not minimised looks like an older one, with more in it."""
    how, old_how = rough.facts.symptom, old.facts.symptom
    shares_ops = old.facts.oracle == rough.facts.oracle and bool(_ops(old) & _ops(rough))
    if old.facts.optimiser_pass:  # which spoils values or the graph, in several patterns
        kinds = ("value",) if old_how.kind == "value" else ("shape", "dtype", "error")
        return shares_ops and how.kind in kinds
    if UNMINIMISED in old.facts.remarks and not old.oracle().eager:  # any op may be the cause
        return shares_ops and old_how.covers(how)
    return rough.signature().may_shrink_to(old.signature())


class Recogniser:
    """It remembers what it has worked out, since each new finding asks about the same old ones."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._failures: dict[str, Failure | None] = {}
        self._signatures: dict[str, Signature | None] = {}

    def same_bug(
        self, new: Finding, older: Iterable[Finding], seconds: float = MINIMISE_SECONDS
    ) -> Finding | None:
        """The first of `older` that still fails, and is the bug of `new` as it is or as it would
        be minimised today.
        """
        with suppress(OutOfTime):
            new = self._as_worded_here(new)
            key = new.signature()
            for old in older:
                failure = self._failure(old)
                if failure and are_one_bug(new, old):
                    return old
                if failure and (name := old.facts.optimiser_pass):
                    if responsible_pass(self._checker, new.case, [name]):
                        return old
                elif failure and new.facts.symptom.covers(failure.symptom):
                    today = self._signature(old.facts.id, failure, seconds)
                    if today and (key.among([today]) or today.among([key])):
                        return old
        return None

    def _as_worded_here(self, new: Finding) -> Finding:
        """It may come from another job, and its error may name that job's own process."""
        if new.facts.kind != "error":
            return new
        verdict = replay(self._checker, new.case, new)
        joined = new.facts.symptom.joined(symptom(verdict.kind, verdict.message))
        if joined is None or new.facts.is_shown_by(verdict):
            return new
        return new.amended(wording=joined.wording)

    def _failure(self, old: Finding) -> Failure | None:
        if old.facts.id not in self._failures:
            verdict = replay(self._checker, old.case, old)
            is_there = still_fails(self._checker, old, verdict)
            self._failures[old.facts.id] = Failure(old.case, verdict) if is_there else None
        return self._failures[old.facts.id]

    def _signature(self, name: str, failure: Failure, seconds: float) -> Signature | None:
        if name not in self._signatures:
            today = triage(self._checker, failure, seconds=seconds)
            self._signatures[name] = today.signature() if isinstance(today, Finding) else None
        return self._signatures[name]
