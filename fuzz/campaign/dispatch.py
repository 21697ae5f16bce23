"""Chooses a lane's next request, and passes the replies on to the lane and the findings."""

from itertools import filterfalse
from math import isqrt

from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.lane import BATCH_SECONDS, Lane
from shapefuzz.fuzz.campaign.messages import (
    NO_TIME,
    OUR_FAULT,
    Batch,
    Hit,
    Judged,
    Replay,
    Replayed,
    Reply,
    Request,
    Task,
    Triage,
    Triaged,
)
from shapefuzz.fuzz.campaign.schedule import FIRST_VERDICT_SECONDS, Schedule
from shapefuzz.fuzz.campaign.shortfall import Attempt
from shapefuzz.regressions.finding import Finding
from shapefuzz.reports.model.run import Fault

MOST_FIRST_CASES = 200  # that are tried, once the time is up, for an oracle's first verdict
# Fuzzing waits for triage beyond so many hits, or more than the seconds that are left can take.
MOST_HITS, HITS_A_SECOND = 200, 2


class Dispatcher:
    """A lane has one hit looked into at a time, and any number of batches and replays out."""

    share = 1.0  # of the jobs' time, beside that of another lane

    def __init__(self, lane: Lane, schedule: Schedule, grouping: Grouping) -> None:
        self.lane, self._schedule, self._grouping = lane, schedule, grouping
        self.title, self._tally = lane.oracle.title, grouping.run.tally  # as the reports have them
        self._is_triaging = self._has_begun = False
        self._confirmed: list[Finding] = []  # the bugs whose stored cases and controls have run
        self._hits_met = 0
        self._replaying: dict[int, Replay] = {}
        self._skipped: list[Replay] = []
        self.attempts: list[Attempt] = []

    def next_request(self) -> Request | None:
        title, cutoff = self.lane.oracle.title, self._schedule.to_the_end()
        if cutoff > 0 and (task := self._for_triage()):
            return Request(title, task, cutoff)
        # Its first cases go before the replays, which might take all of a short night.
        if not self._has_begun:
            self._has_begun = True
            return self._for_fuzzing() or self.next_request()
        replays = self.lane.replays
        while replays and self._grouping.is_idle(self.lane.oracle, replays[0].finding):
            replays.popleft()
        while replays and self._schedule.is_past_halfway() and not replays[-1].is_owed:
            self._skipped.append(replays.pop())
        if cutoff > 0 and replays:
            replay = self.lane.next_replay()
            self._replaying[replay.place] = replay
            return Request(title, replay, cutoff, self._schedule.grace())
        return self._for_fuzzing()

    def _for_fuzzing(self) -> Request | None:
        lane, schedule = self.lane, self._schedule
        seconds, patience = min(schedule.for_fuzzing(), BATCH_SECONDS), 0.0
        is_early = lane.next_index < MOST_FIRST_CASES and schedule.to_first_verdict() > 0
        if is_early and self.lacks_a_verdict() and (seconds > 0 or not lane.is_waiting):
            seconds, patience = BATCH_SECONDS, FIRST_VERDICT_SECONDS
        most_hits = min(MOST_HITS, HITS_A_SECOND * max(schedule.to_the_end(), 0))
        indices = lane.next_batch(may_start_more=len(lane.hits) <= most_hits) if seconds > 0 else ()
        if not indices:
            return None
        batch = Batch(indices, seconds)
        return Request(lane.oracle.title, batch, schedule.to_the_end(), schedule.grace(), patience)

    def can_triage(self) -> bool:
        return not self._is_triaging and self.lane.next_hit(in_order=True) is not None

    def is_awaited(self) -> bool:
        """The lane that may have the run's first finding goes first, and pays for it later."""
        return not self._grouping.run.entries and self.can_triage()

    def lacks_a_verdict(self) -> bool:
        return not self._tally.judged(self.lane.oracle.title)

    def _counted(self, hit: Hit) -> bool:
        """Counts a hit that lies in a confirmed scope, where that shows without running it."""
        for bug in self._confirmed:
            if not (bug.scope.passes or bug.scope.passes_alone) and bug.scope.holds(hit.sighting):
                self._grouping.count(self.lane.oracle, hit, bug)
                return True
        return False

    def _for_triage(self) -> Triage | None:
        lane, schedule = self.lane, self._schedule
        # Once the fuzzing is over, the cases that were left will never have verdicts.
        in_order = schedule.for_fuzzing() > 0
        while not self._is_triaging and (hit := lane.next_hit(in_order=in_order)):
            # Ever more rarely, so that a common bug does not take the lane's time.
            self._hits_met += 1
            looks_further = in_order and isqrt(self._hits_met) ** 2 == self._hits_met
            if not looks_further and self._counted(hit):
                lane.hits.remove(hit)
                continue
            self._is_triaging = True
            seconds = schedule.for_minimising(len({x.sighting.symptom for x in lane.hits}))
            bugs = self._grouping.bugs_of(lane.oracle)
            return Triage(hit, bugs, self._confirmed, seconds, looks_further)
        return None

    def take(self, task: Task, reply: Reply) -> None:
        lane = self.lane
        if isinstance(reply, Fault):
            self._grouping.run.faults.append(reply)
        if isinstance(task, Batch) and isinstance(reply, Judged):
            if self.lacks_a_verdict() and reply.tally.judged(lane.oracle.title):
                self._schedule.note_first_verdicts()
            self._tally.add(reply.tally)
            self._grouping.run.faults += reply.faults
            lane.take_judged(task.indices, reply)
        elif isinstance(task, Replay):
            if not isinstance(reply, Replayed):
                reply = Replayed(OUR_FAULT, task.finding, "unjudged", [])
            del self._replaying[task.place]
            lane.take_hits((task.place,), reply.hits)
            self._note_replay(task, reply)
        elif isinstance(task, Triage):
            self._note_triage(task.hit, reply if isinstance(reply, Triaged) else None)

    def _note_triage(self, hit: Hit, triaged: Triaged | None) -> None:
        self._is_triaging = False
        self.lane.hits.remove(hit)
        if triaged:
            self._confirmed = list(triaged.confirmed)
            self._grouping.settle(self.lane.oracle, hit, triaged)
        if not triaged or (triaged.conclusion.counts and not triaged.conclusion.bug):
            self.lane.unsettled.append(hit)

    def _note_replay(self, replay: Replay, replayed: Replayed) -> None:
        self._tally.replays[replayed.verdict.kind] += 1
        self.attempts.append(Attempt(self.lane.oracle, replay, replayed.verdict))
        if replayed.finding:
            self._grouping.note_replay(self.lane.oracle, replayed.finding, replayed.outcome)

    def finish(self) -> None:
        """Reports what there was no time for. A hit that may be of a known bug is only listed."""
        oracle, grouping = self.lane.oracle, self._grouping
        for replay in (*self._replaying.values(), *self.lane.replays, *self._skipped):
            self._note_replay(replay, Replayed(NO_TIME, replay.finding, "unjudged", []))
        # Until they are minimised, one bug's failures look like many. So the first stands for all.
        news = (entry.finding.facts for entry in grouping.run.news)
        kinds = {x.symptom.kind for x in news if x.oracle == oracle.label and not x.controls}
        for hit in filterfalse(self._counted, (*self.lane.unsettled, *self.lane.hits)):
            kind = hit.sighting.symptom.kind
            may_be_known = (bug.may_hold(hit.sighting) for bug in grouping.bugs_of(oracle))
            if hit.is_regression or not (kind in kinds or any(may_be_known)):
                kinds.add(kind)
                grouping.settle_as_it_is(oracle, hit)
            else:
                grouping.leave(oracle, hit)

    def break_off(self) -> None:
        """Lists the hits that are waiting. The checkpoint holds them for `--resume`."""
        for hit in filterfalse(self._counted, (*self.lane.unsettled, *self.lane.hits)):
            self._grouping.leave(self.lane.oracle, hit)
