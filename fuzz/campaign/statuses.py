"""The status of a finding, from what a run saw and what was known before it."""

from collections.abc import Container, Sequence
from itertools import count

from shapefuzz.fuzz.triage.recognition import candidates, is_near
from shapefuzz.regressions.finding import Finding
from shapefuzz.reports.model.run import Entry, Run


def _with_history(regression: Finding, past: Entry | None) -> Finding:
    """A finding may be bisected after it has been promoted."""
    own, later = regression.facts.bisection, past.finding.facts.bisection if past else ()
    topics = {sentence.partition(":")[0] for sentence in own}
    more = tuple(sentence for sentence in later if sentence.partition(":")[0] not in topics)
    return regression.amended(bisection=own + more) if more else regression


class Statuses:
    """What was known before this run: the committed regressions, the history's findings, and the
    bugs that ship with shapefuzz.
    """

    def __init__(
        self, regressions: Sequence[Finding], past: Sequence[Entry], shipped: Sequence[Finding] = ()
    ) -> None:
        self._past = {entry.finding.facts.id: entry for entry in past}
        own = {f.facts.id: _with_history(f, self._past.get(f.facts.id)) for f in regressions}
        self._shipped = {f.facts.id: f for f in shipped if f.facts.id not in own}
        self._regressions = self._shipped | own
        # What a night replays. A regression's case and notes outrank the history's.
        self.findings = {name: f for name, f in self._shipped.items() if f.facts.fixed_in}
        self.findings |= {name: self._as_met(entry) for name, entry in self._past.items()} | own
        in_order = sorted(self.findings.values(), key=lambda f: f.facts.id in own)
        self._by_signature = {f.signature(): f for f in in_order if not f.facts.fixed_in}

    def _as_met(self, past: Entry) -> Finding:
        """A shipped bug keeps the case in which this machine met it."""
        ours = self._shipped.get(past.finding.facts.id)
        return _with_history(past.finding.succeeding(ours), past) if ours else past.finding

    def signed_as(self, finding: Finding) -> Finding | None:
        """The older finding that has the same signature.

        A bug that is shipped or fixed may not be in this release, and must not hide another. So it
        is only a candidate, which counts if its own case fails too.
        """
        key = finding.signature().among(self._by_signature)
        return self._by_signature[key] if key else None

    def candidates_for(self, finding: Finding, others: Sequence[Finding] = ()) -> list[Finding]:
        """The older findings, and `others`, that are worth running again to compare with it."""
        near = {name: f for name, f in self._shipped.items() if is_near(f, finding)}
        return candidates(
            finding, ({f.facts.id: f for f in others} | near | self.findings).values()
        )

    def with_a_free_id(self, new: Finding) -> Finding:
        """For a finding that is no older one, though it may have the signature of one."""
        name = new.facts.id
        names = (f"{name}-{n}" if n > 1 else name for n in count(1))
        taken = self._shipped.keys() | {n for n, f in self.findings.items() if f.facts.fixed_in}
        return new.amended(id=next(name for name in names if name not in taken))

    def failing_on(self, labels: Container[str], *, shipped: bool = False) -> list[Finding]:
        """The bugs that are still there, as far as is known, in the oracles with these labels."""
        still = {name for name, entry in self._past.items() if entry.outcome == "failed"}
        older = self._shipped | self.findings if shipped else self.findings
        found = (
            f
            for name, f in older.items()
            if name in still or (f.facts.known and not f.facts.fixed_in)
        )
        return [finding for finding in found if finding.facts.oracle in labels]

    def awaits_its_fix(self, finding: Finding, library: str) -> bool:
        """Whether it is a shipped bug that no night has met, in a release from before its fix,
        where it cannot have come back.
        """
        name = finding.facts.id
        is_unmet = name in self._shipped and name not in self._past
        return is_unmet and not finding.facts.is_fixed_in(library)

    def entry(
        self, finding: Finding, text: str, outcome: str, run: Run, library: str = ""
    ) -> Entry | None:
        """The entry for an outcome on `library`, or None where there is nothing to tell."""
        name = finding.facts.id
        past, regression = self._past.get(name), self._regressions.get(name)
        before = past.outcome if past else ""
        is_fixed = regression is not None and regression.facts.is_fixed_in(library)
        is_known = regression is not None and regression.facts.known and not is_fixed
        if outcome == "passed":
            is_awaited = is_known and name not in self._shipped
            status = "fixed" if (past and before != "passed") or is_awaited else None
        elif outcome == "unjudged":
            # A failure that no completed run has reported is still news.
            unreported = "new" if past and past.last_seen and not before else None
            status = "open" if before == "failed" else unreported
            status = status and ("known" if is_known else status)
        elif regression:
            was_mended = (
                name in self._shipped and before == "passed" and bool(past and past.last_seen)
            )
            status = "known" if is_known and not was_mended else "regressed"
            finding = finding.come_back(library) if is_fixed else finding
        else:
            status = {"failed": "open", "passed": "regressed", "": "new"}[before]
        if status is None:
            return None
        first, last = (past.first_seen, past.last_seen) if past else (None, None)
        if outcome == "failed":
            first, last = first or run.started, run.started
        return Entry(
            finding, text or (past.reproducer if past else ""), status, 0, outcome, first, last
        )
