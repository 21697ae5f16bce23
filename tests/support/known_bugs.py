"""Only a shipped bug excuses a failure in a test, and by the same rule as in a run."""

from functools import cache

from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.inquiry import MINIMISE_SECONDS, Inquiry
from shapefuzz.fuzz.triage.known import KnownBugs
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.shipped import shipped


@cache  # so that each stored case runs once
def known_bugs(checker, spec=None):
    """Those of the checker's own oracle, or else of `spec`."""
    return KnownBugs(checker, shipped([oracle_from(spec) if spec else checker.oracle]))


def bug_of(checker, case, verdict, spec=None):
    """The shipped bug to which a failure belongs, as it stands or once it is cut down."""
    known, failure = known_bugs(checker, spec), Failure(case, verdict)
    if bug := known.holding(failure):
        return bug
    return Inquiry(checker, failure, known, MINIMISE_SECONDS).cut_down(earlier=tuple)


def unexplained(checker, cases, verdicts, spec=None):
    """The failures that belong to no shipped bug."""
    failed = ((case, verdict) for case, verdict in zip(cases, verdicts) if verdict.failed)
    return [verdict for case, verdict in failed if not bug_of(checker, case, verdict, spec)]
