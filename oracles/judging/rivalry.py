"""The rule by which a case counts against one build of a library only if another gets it right."""

from typing import NamedTuple

from shapefuzz.engine.graph.case import Case
from shapefuzz.oracles.judging.verdict import Verdict

NO_FINDING = "no finding: "  # begins the reason of each failure that a comparison has excused
LOST_SUPPORT = "lost support: "


class Rivalry(NamedTuple):
    """The side of a comparison on which a checker stands."""

    is_baseline: bool  # so its failures are fixes, and what it lacks is merely older

    def doubts(self, case: Case, verdict: Verdict) -> bool:
        """Whether the verdict depends on the other build's."""
        # To call an invalid case unsupported is still to refuse it.
        may_be_lost = verdict.kind == "unsupported" and not (self.is_baseline or case.invalid)
        return verdict.failed or may_be_lost

    def settled(self, ours: Verdict, theirs: Verdict) -> Verdict:
        if not ours.failed:
            # As a defect, each reason makes one finding however many ops it takes in.
            lost = LOST_SUPPORT + ours.message
            return Verdict("error", lost, defect=lost) if theirs.kind == "agree" else ours
        if theirs.kind == "agree":
            return ours
        if theirs.failed:
            why = f"{theirs.kind} on the baseline"
        else:
            why = f"the baseline cannot judge it: {theirs.message}"
        return Verdict("skipped", f"{NO_FINDING}{ours.kind} here, and {why}")
