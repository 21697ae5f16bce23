"""Assigns each hit to a finding, and records the findings."""

from collections.abc import Callable, Sequence

from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz.campaign.messages import Hit, Triaged
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.triage.failure import UNMINIMISED
from shapefuzz.fuzz.triage.recognition import may_be_the_bug_of
from shapefuzz.oracles.base import Oracle, Unsupported
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.regressions.environment import machine
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.kinship import are_one_bug
from shapefuzz.regressions.repro import reproducer
from shapefuzz.regressions.severity import LEVELS, severity_of
from shapefuzz.regressions.signature import Signature
from shapefuzz.reports.model.run import Entry, Run

_OUTCOMES = ("passed", "unjudged", "failed")  # the worst last


def _count(hit: Hit, entry: Entry) -> None:
    entry.hits += bool(hit.failure.seed)
    if hit.is_regression and entry.status != "known":
        entry.status = "regressed"


class Grouping:
    def __init__(
        self, run: Run, statuses: Statuses, limits: Limits, on_entry: Callable[[Entry], None]
    ) -> None:
        self.run, self._statuses, self._limits, self._on_entry = run, statuses, limits, on_entry
        self._by_id = {entry.finding.facts.id: entry for entry in run.entries}
        # The failing entries, under their signatures and under their hits' keys.
        self._minimal = {e.finding.signature(): e for e in run.entries if e.outcome == "failed"}
        self._entries = dict(self._minimal)

    @property
    def known(self) -> frozenset[Signature]:
        """The signatures at which the minimiser may stop."""
        return frozenset(self._minimal)

    def kinds_among(self, hits: Sequence[Hit]) -> int:
        return len({hit.key for hit in hits} - self._entries.keys())

    def note_replay(self, oracle: Oracle | None, finding: Finding, outcome: str) -> None:
        """Where two interpreters share a label, the worse outcome stands."""
        if self.is_idle(oracle, finding):
            return
        before = self._by_id.get(finding.facts.id)
        if before is None or _OUTCOMES.index(outcome) > _OUTCOMES.index(before.outcome):
            self._enter(oracle, finding, self._reproducer(oracle, finding), outcome)

    def is_idle(self, oracle: Oracle | None, finding: Finding | None) -> bool:
        """Whether its replay would tell nothing."""
        return bool(finding and self._statuses.awaits_its_fix(finding, self._library(oracle)))

    def _library(self, oracle: Oracle | None) -> str:
        return self.run.environments.get(oracle.title, {}).get("library", "") if oracle else ""

    def _reproducer(self, oracle: Oracle | None, finding: Finding) -> str:
        try:
            return reproducer(oracle, finding.case, finding, self._limits) if oracle else ""
        except (Unsupported, CaseError):
            return ""

    def count_if_known(self, hit: Hit) -> bool:
        """False if the hit needs a closer look."""
        if entry := self._entries.get(hit.key):
            _count(hit, entry)
        return entry is not None

    def may_be(self, finding: Finding) -> list[Finding]:
        """The older findings to compare a finding with, unless its signature has placed it."""
        if finding.signature().among(self._minimal) or self._statuses.signed_as(finding):
            return []
        # An error may be worded differently in each job, as when it names the job's own folder.
        met = (entry.finding for entry in self._minimal.values())
        near = [old for old in met if old.facts.kind == "error" or are_one_bug(finding, old)]
        return self._statuses.candidates_for(finding, near)

    def settle(
        self,
        oracle: Oracle,
        hit: Hit,
        triaged: Triaged,
        *,
        is_hurried: bool,
        old: Finding | None = None,
        is_compared: bool = True,
    ) -> None:
        """`old` was recognised in the outcome. Unless `is_compared`, there was no time to look."""
        outcome = triaged.outcome
        if outcome is None:
            if hit.failure.seed:
                self.run.tally.retract(oracle.title, hit.failure.verdict.kind)
            return
        if isinstance(outcome, str):
            (self.settle_as_it_is if hit.is_regression else self.leave)(oracle, hit)
            return
        key = outcome.signature() if isinstance(outcome, Finding) else outcome
        entry = self._failing(key, old)
        if entry:
            _count(hit, entry)
            if isinstance(outcome, Finding):
                self._show_the_worse(entry, outcome, triaged.reproducer, hit)
        elif isinstance(outcome, Finding):
            old = old or self._statuses.signed_as(outcome)
            is_rough = is_hurried and UNMINIMISED in outcome.facts.remarks
            is_doubtful = (is_rough or not is_compared) and not old and not hit.is_regression
            if is_doubtful and self._is_plausibly_old(outcome):
                self.leave(oracle, hit)
                return
            finding = outcome.succeeding(old) if old else self._statuses.with_a_free_id(outcome)
            text = triaged.reproducer
            if is_rough and old:  # whose case is the better one
                finding, text = old, self._reproducer(oracle, old)
            if hit.model_nodes:
                finding = finding.amended(model_nodes=hit.model_nodes)
            entry = self._enter(oracle, finding, text, "failed", hit)
        if entry:
            self._minimal[key] = self._entries[key] = entry
            # An error or crash whose cause lay elsewhere says nothing of the next one like it.
            if hit.key.symptom.kind not in ("error", "crash"):
                self._entries[hit.key] = entry

    def _show_the_worse(self, entry: Entry, finding: Finding, text: str, hit: Hit) -> None:
        """A new bug that first showed as a refusal may go on to give a wrong result."""
        ours, theirs = (LEVELS.index(severity_of(f).level) for f in (entry.finding, finding))
        if theirs < ours and entry.status == "new":
            entry.finding, entry.reproducer = finding.succeeding(entry.finding), text
            entry.original = hit.failure.case
            self._on_entry(entry)

    def _failing(self, key: Signature, old: Finding | None) -> Entry | None:
        if same := key.among(self._minimal):
            return self._minimal[same]
        entry = self._by_id.get(old.facts.id) if old else None
        return entry if entry and entry.outcome == "failed" else None

    def _is_plausibly_old(self, rough: Finding) -> bool:
        """Whether more time might well have led to a bug that is known to be there."""
        gone = {name for name, entry in self._by_id.items() if entry.outcome == "passed"}
        stored = self._statuses.failing_on([rough.facts.oracle], shipped=True)
        failing = [old for old in stored if old.facts.id not in gone]
        failing += [entry.finding for entry in self._minimal.values()]
        return any(may_be_the_bug_of(rough, old) for old in failing)

    def settle_as_it_is(self, oracle: Oracle, hit: Hit) -> None:
        """For a hit that there was no time to triage."""
        if self.count_if_known(hit):
            return
        # Until they are minimised, one bug's failures look like many. So the first stands for all.
        rough = (e for e in self.run.news if UNMINIMISED in e.finding.facts.remarks)
        looks = {(e.finding.facts.oracle, e.finding.facts.symptom.kind) for e in rough}
        if (oracle.label, hit.key.symptom.kind) in looks:
            self.leave(oracle, hit)
            return
        environment = self.run.environments.get(oracle.title, {}) | machine()
        finding = hit.failure.finding(oracle, remarks=(UNMINIMISED,), environment=environment)
        triaged = Triaged(finding, self._reproducer(oracle, finding))
        self.settle(oracle, hit, triaged, is_hurried=True)

    def _enter(
        self,
        oracle: Oracle | None,
        finding: Finding,
        text: str,
        outcome: str,
        hit: Hit | None = None,
    ) -> Entry | None:
        entry = self._statuses.entry(finding, text, outcome, self.run, self._library(oracle))
        if entry is None:
            return None
        if hit:
            entry.original = hit.failure.case
            _count(hit, entry)
        # A bug is not fixed if another case shows it, though its stored case has passed.
        if superseded := self._by_id.get(finding.facts.id):
            self.run.entries = [other for other in self.run.entries if other is not superseded]
        self._by_id[finding.facts.id] = entry
        self.run.entries.append(entry)
        if outcome == "failed":
            key = finding.signature()
            self._minimal[key] = self._entries[key] = entry
            if finding.facts.optimiser_pass and finding.oracle().tiers:  # whose blame is dear
                self._minimal.setdefault(finding.amended(optimiser_pass=None).signature(), entry)
        self._on_entry(entry)
        return entry

    def leave(self, oracle: Oracle, hit: Hit) -> None:
        """Keeps the seed of a failure that makes no finding."""
        seed = hit.failure.seed or "a stored case"
        self.run.untriaged.append((oracle.title, hit.failure.verdict.kind, seed))
