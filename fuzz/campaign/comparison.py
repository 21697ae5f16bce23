"""A run against a baseline. Each oracle has a second lane, in which the two builds change places,
so that what fails there is what the change has fixed.
"""

import math
from copy import copy

from shapefuzz.fuzz.campaign.confirming import BROKEN, marked
from shapefuzz.fuzz.campaign.dispatch import Dispatcher
from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.lane import Lane
from shapefuzz.fuzz.campaign.messages import (
    Hit,
    Judged,
    Ready,
    Replay,
    Replayed,
    Reply,
    Request,
    Task,
    Triage,
)
from shapefuzz.fuzz.campaign.schedule import Schedule
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.rivalry import NO_FINDING
from shapefuzz.regressions.finding import Finding
from shapefuzz.reports.model.run import Entry, Run
from shapefuzz.reports.model.tally import Tally

SHARE_FOR_FIXES = 1 / 4  # of an oracle's time
_ON_THE_BASELINE = " on the baseline"


def baseline_of(oracle: Oracle, python: str) -> Oracle:
    twin = copy(oracle)
    twin.python, twin.title = python, oracle.title + _ON_THE_BASELINE
    return twin


def _original_title(baseline: Oracle) -> str:
    return baseline.title.removesuffix(_ON_THE_BASELINE)


def without_baselines(run: Run, ready: Ready) -> tuple[Ready, set[str]]:
    """Notes the baselines' facts. An oracle can run only if both of its builds can, and it is
    needed, as the second result says, if either can.
    """
    states, needed = {}, set()
    for title, state in ready.oracles.items():
        if title.endswith(_ON_THE_BASELINE):
            continue
        states[title], theirs = state, ready.oracles.get(title + _ON_THE_BASELINE)
        if isinstance(theirs, dict):
            run.baselines[title].environment = theirs
            needed.add(title)
        elif theirs is not None and isinstance(state, dict):
            states[title] = f"its baseline does not start: {theirs}"
            needed.add(title)
    return Ready(states), needed


def useless_baseline(run: Run, title: str) -> str:
    """One that starts and then gets everything wrong would excuse any failure."""
    baseline = run.baselines.get(title)
    if baseline and baseline.cases and not baseline.right and (excused := run.excused(title)):
        commonest = next(iter(excused))
        return f"the baseline of {title} got no case right. The commonest failure: {commonest}"
    return ""


class Breakages(Grouping):
    """What fails here and is right on the baseline. No earlier bug has a say in it."""

    def _owns(self, entry: Entry) -> bool:
        return entry.status != "fixed"

    def _as_it_is(self, oracle: Oracle, hit: Hit) -> Finding:
        return marked(super()._as_it_is(oracle, hit), BROKEN)

    def _entry(
        self, oracle: Oracle | None, finding: Finding, text: str, outcome: str
    ) -> Entry | None:
        if outcome != "failed":
            return None
        started = self.run.started
        return Entry(finding, text, "new", first_seen=started, last_seen=started, is_compared=True)

    def retract(self, oracle: Oracle, hit: Hit) -> None:
        kind = hit.failure.verdict.kind
        reason = f"{NO_FINDING}{kind} here, but not again and again on this build alone"
        if hit.failure.seed:
            self.run.tally.retract(oracle.title, kind, reason)
        else:
            self.run.tally.excused_replays[oracle.title, reason] += 1


class Fixes(Grouping):
    """What fails on the baseline and is right here. The stored bugs lend their ids and notes."""

    def _owns(self, entry: Entry) -> bool:
        return entry.status == "fixed"

    def _failing(self, oracle: Oracle, bug: Finding, text: str = "") -> Entry:
        return self._by_id.get(bug.facts.id) or super()._failing(oracle, bug, text)

    def _entry(self, oracle: Oracle | None, finding: Finding, text: str, outcome: str) -> Entry:
        return Entry(finding, text, "fixed", outcome="passed", is_compared=True)

    def is_idle(self, oracle: Oracle | None, finding: Finding | None) -> bool:
        return False

    def retract(self, oracle: Oracle, hit: Hit) -> None:
        """The baseline's verdicts are in no tally."""

    def leave(self, oracle: Oracle, hit: Hit) -> None:
        self.run.baselines[_original_title(oracle)].untriaged += 1


class BreakageDispatcher(Dispatcher):
    def next_request(self) -> Request | None:
        request = super().next_request()
        return request and request._replace(rival=request.oracle + _ON_THE_BASELINE)

    def is_awaited(self) -> bool:
        """A hit that is left at the end is red, though it may only be one that comes and goes."""
        return self.can_triage()

    def _note_replay(self, replay: Replay, replayed: Replayed) -> None:
        super()._note_replay(replay, replayed)
        if replayed.verdict.message.startswith(NO_FINDING):
            self._tally.excused_replays[self.title, replayed.verdict.message] += 1


class FixDispatcher(Dispatcher):
    """Its lane has a small share of the time, and owes the run nothing."""

    share = SHARE_FOR_FIXES / (1 - SHARE_FOR_FIXES)

    def __init__(self, lane: Lane, schedule: Schedule, fixes: Fixes) -> None:
        super().__init__(lane, schedule, fixes)
        self.title, self._tally = _original_title(lane.oracle), Tally()
        self._baseline = fixes.run.baselines[self.title]
        self._baseline.untriaged = 0  # a run that is resumed has those hits again

    def next_request(self) -> Request | None:
        if (request := super().next_request()) is None:
            return None
        # With one job, a hang or a long search on the baseline would hold all else up.
        is_fuzzing = self._schedule.for_fuzzing() > 0
        budget = SHARE_FOR_FIXES * request.cutoff if is_fuzzing else math.inf
        task = request.task
        if isinstance(task, Triage):  # of three searches, and what goes before and after them
            task = task._replace(seconds=min(task.seconds, budget / 4), looks_further=False)
        return request._replace(
            task=task, grace=0.0, rival=self.title, is_baseline=True, budget=budget
        )

    def is_awaited(self) -> bool:
        return False

    def lacks_a_verdict(self) -> bool:
        return False

    def take(self, task: Task, reply: Reply) -> None:
        super().take(task, reply)
        if isinstance(reply, Judged):
            verdicts = reply.tally.totals()
            self._baseline.cases += verdicts.total()
            self._baseline.right += verdicts["agree"]

    def _note_replay(self, replay: Replay, replayed: Replayed) -> None:
        """Only its hit matters."""

    def finish(self) -> None:
        self.break_off()
