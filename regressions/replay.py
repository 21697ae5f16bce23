"""Runs a stored case again, as alike as possible to the way in which it first failed."""

from collections.abc import Sequence
from dataclasses import replace

from shapefuzz.engine.graph.case import Case
from shapefuzz.oracles.judging.checker import Checker
from shapefuzz.oracles.judging.verdict import Pack, Verdict
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.symptom import symptom

FLAKY_TRIES = 8


def run_alone(checker: Checker, case: Case, after: Sequence[Case] = ()) -> Verdict:
    """The verdict in a fresh worker that has run only the cases in `after`."""
    checker.refresh()
    return checker.check([*after, case])[-1]


def run_packed(checker: Checker, case: Case, pack: Pack | None) -> Verdict:
    """The verdict in a fresh worker, in one program with the cases of the `pack`."""
    checker.refresh()
    return checker.check_in(pack, case)


def replay(checker: Checker, case: Case, finding: Finding | None) -> Verdict:
    """A case whose result is known to vary passes only if it does so several times running."""
    after, pack = (finding.after, finding.facts.pack) if finding else ((), None)
    verdict = run_packed(checker, case, pack) if pack else run_alone(checker, case, after)
    for _ in range(FLAKY_TRIES if finding and finding.facts.may_vary else 0):
        if verdict.kind == "agree":
            verdict = checker.check_in(pack, case)
    return verdict


def _refuses_anything(checker: Checker, case: Case, verdict: Verdict) -> bool:
    """Whether the library gives the same error when it is only to hand an input back."""
    if not case.nodes or not case.inputs:
        return False
    bare = replace(case, nodes=(), outputs=(case.inputs[0].name,), gradients=None, invalid=None)
    [control] = checker.check([bare.pruned()])
    ours, theirs = symptom(verdict), symptom(control)
    return ours.joined(theirs) is not None


def still_fails(checker: Checker, finding: Finding, verdict: Verdict) -> bool:
    """Whether the verdict on a finding's own case is its bug, though perhaps in other words.

    A minimised case has room for little else, so an error at the same node is taken for the same
    one. Bisection asks when a failure changed, and keeps to `Facts.is_shown_by`.
    """
    facts = finding.facts
    if facts.is_shown_by(verdict):
        return True
    if facts.kind == verdict.kind == "crash":  # another build has other assertions, or none
        return True
    if (facts.kind, verdict.kind) != ("error", "error") or facts.node not in (None, verdict.node):
        return False
    return not _refuses_anything(checker, finding.case, verdict)
