"""Assigns each hit to a finding, in the order of the run, whichever job met it first."""

from collections import deque
from collections.abc import Callable, Iterable

from shapefuzz.fuzz.job import Hit, Triaged
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.signature import Signature
from shapefuzz.reports.run import Entry, Run


class Ledger:
    def __init__(
        self, run: Run, regressions: Iterable[Finding], on_entry: Callable[[Entry], None]
    ) -> None:
        self.run, self._on_entry = run, on_entry
        self._stored = {finding.signature(): finding for finding in regressions}
        self._entries: dict[Signature, Entry] = {}  # under their signatures and their hits' keys
        self._minimal: set[Signature] = set()
        self.waiting: deque[Hit] = deque()

    @property
    def known(self) -> frozenset[Signature]:
        """The signatures at which the minimiser may stop."""
        return frozenset(self._minimal)

    def next_to_triage(self) -> Hit | None:
        """Counts the waiting hits whose bug is known, up to the first that needs a closer look."""
        while self.waiting and self.waiting[0].key in self._entries:
            self._entries[self.waiting.popleft().key].hits += 1
        return self.waiting[0] if self.waiting else None

    def settle(self, triaged: Triaged) -> None:
        """Takes the outcome for the hit that `next_to_triage` gave."""
        hit, outcome = self.waiting.popleft(), triaged.outcome
        if outcome is None:
            self.run.tally.retract(hit.oracle, hit.failure.verdict.kind)
            return
        if isinstance(outcome, Finding):
            entry = self._open(outcome, triaged.reproducer)
        else:
            entry = self._entries[outcome]
        entry.hits += 1
        self._entries[hit.key] = entry

    def _open(self, finding: Finding, reproducer: str) -> Entry:
        key, status = finding.signature(), "new"
        if stored := self._stored.get(key):
            finding = finding.succeeding(stored)
            status = "known" if stored.facts.known else "regressed"
        self._entries[key] = entry = Entry(finding, reproducer, status)
        self._minimal.add(key)
        self.run.entries.append(entry)
        self._on_entry(entry)
        return entry

    def close(self) -> None:
        """Records the hits that the run did not get to, so that their seeds are not lost."""
        for hit in self.waiting:
            if hit.key in self._entries:
                self._entries[hit.key].hits += 1
            else:
                failure = hit.failure
                self.run.untriaged.append((hit.oracle, failure.verdict.kind, str(failure.seed)))
        self.waiting.clear()
