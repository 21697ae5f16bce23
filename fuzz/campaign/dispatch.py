"""Chooses a lane's next request, and passes the replies on to the lane and the findings."""

from typing import NamedTuple

from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.lane import BATCH_SECONDS, Lane
from shapefuzz.fuzz.campaign.messages import (
    NO_TIME,
    Batch,
    Hit,
    Judged,
    Recognise,
    Recognised,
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
from shapefuzz.fuzz.triage.triage import MINIMISE_SECONDS
from shapefuzz.regressions.finding import Finding

MOST_FIRST_CASES = 200  # that are tried, once the time is up, for an oracle's first verdict


class _Draft(NamedTuple):
    """A triaged hit, which is settled once it has been compared with older findings."""

    hit: Hit
    triaged: Triaged
    is_hurried: bool


class Dispatcher:
    """A lane has one hit looked into at a time, and any number of batches and replays out."""

    def __init__(self, lane: Lane, schedule: Schedule, grouping: Grouping) -> None:
        self.lane, self._schedule, self._grouping = lane, schedule, grouping
        self._tally = grouping.run.tally
        self._is_triaging = self._has_begun = False
        self._draft: _Draft | None = None
        self._comparison: Recognise | None = None  # that no job has been asked for yet
        self._replaying: dict[int, Replay] = {}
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
        indices = lane.next_batch() if seconds > 0 else ()
        if not indices:
            return None
        batch = Batch(indices, seconds)
        return Request(lane.oracle.title, batch, schedule.to_the_end(), schedule.grace(), patience)

    def can_triage(self) -> bool:
        is_next = not self._is_triaging and self.lane.next_hit(in_order=True)
        return bool(self._comparison or is_next)

    def lacks_a_verdict(self) -> bool:
        return not self._tally.judged(self.lane.oracle.title)

    def _for_triage(self) -> Triage | Recognise | None:
        lane, grouping, schedule = self.lane, self._grouping, self._schedule
        if comparison := self._comparison:
            self._comparison = None
            return comparison
        # Once the fuzzing is over, the cases that were left will never have verdicts.
        in_order = schedule.for_fuzzing() > 0
        while not self._is_triaging and (hit := lane.next_hit(in_order=in_order)):
            if grouping.count_if_known(hit):
                lane.hits.remove(hit)
                continue
            self._is_triaging = True
            seconds = schedule.for_minimising(grouping.kinds_among(lane.hits))
            return Triage(hit, grouping.known, seconds)
        return None

    def take(self, task: Task, reply: Reply) -> None:
        lane = self.lane
        if isinstance(task, Batch) and isinstance(reply, Judged):
            self._tally.add(reply.tally)
            lane.take_judged(task.indices, reply)
        elif isinstance(task, Replay) and isinstance(reply, Replayed):
            del self._replaying[task.place]
            lane.take_hits((task.place,), reply.hits)
            self._note_replay(task, reply)
        elif isinstance(task, Triage) and isinstance(reply, Triaged):
            self._draft = _Draft(task.hit, reply, task.seconds < MINIMISE_SECONDS)
            finding = reply.outcome
            if isinstance(finding, Finding) and (older := self._grouping.may_be(finding)):
                self._comparison = Recognise(finding, older, task.seconds)
            else:
                self._settle(None)
        elif isinstance(reply, Recognised):
            self._settle(reply.old, is_compared=self._schedule.to_the_end() > 0)

    def _note_replay(self, replay: Replay, replayed: Replayed) -> None:
        self._tally.replays[replayed.verdict.kind] += 1
        self.attempts.append(Attempt(self.lane.oracle, replay, replayed.verdict))
        if replayed.finding:
            self._grouping.note_replay(self.lane.oracle, replayed.finding, replayed.outcome)

    def _settle(self, old: Finding | None, *, is_compared: bool = True) -> None:
        if self._draft:
            oracle, (hit, triaged, is_hurried) = self.lane.oracle, self._draft
            self._grouping.settle(
                oracle, hit, triaged, is_hurried=is_hurried, old=old, is_compared=is_compared
            )
            self.lane.hits.remove(hit)
        self._draft, self._is_triaging = None, False

    def finish(self) -> None:
        """Reports what there was no time for, as it stands."""
        self._settle(None, is_compared=False)
        for replay in (*self._replaying.values(), *self.lane.replays):
            self._note_replay(replay, Replayed(NO_TIME, replay.finding, "unjudged", []))
        for hit in self.lane.hits:
            self._grouping.settle_as_it_is(self.lane.oracle, hit)

    def break_off(self) -> None:
        """Lists the hits that are waiting. The checkpoint holds them for `--resume`."""
        for hit in self.lane.hits:
            if not self._grouping.count_if_known(hit):
                self._grouping.leave(self.lane.oracle, hit)
