"""A job generates, evaluates and judges cases beside its own workers, a request at a time."""

import math
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shapefuzz.engine.graph.case import Case
from shapefuzz.fuzz.campaign.coverage import conditions
from shapefuzz.fuzz.campaign.messages import (
    NO_TIME,
    Batch,
    Broken,
    Hit,
    Judged,
    Ready,
    Recognised,
    Replay,
    Replayed,
    Reply,
    Request,
    Task,
    Triage,
    Triaged,
)
from shapefuzz.fuzz.campaign.source import CaseSource, Draw
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.recognition import Recogniser
from shapefuzz.fuzz.triage.triage import triage
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.checker import Checker, Lab
from shapefuzz.oracles.judging.grounds import grounded
from shapefuzz.oracles.judging.trial import Trial
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.oracles.process.nursery import Unavailable
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.replay import replay, still_fails
from shapefuzz.regressions.repro import reproducer
from shapefuzz.reports.model.tally import Tally

MOST_EARLIER = 200  # cases before a failure, among which triage looks for its cause
_NO_CASE = Verdict("skipped", "the generator found no case within the chosen ops and dtypes")


class _Prepared(NamedTuple):
    place: int
    draw: Draw
    case: Case | None
    trial: Trial | Verdict


def _hit(checker: Checker, place: int, failure: Failure, *, is_regression: bool = False) -> Hit:
    return Hit(place, failure, failure.signature(checker.oracle), is_regression)


class Job:
    def __init__(
        self, lab: Lab, sources: Mapping[str, CaseSource], oracles: Sequence[Oracle]
    ) -> None:
        self.lab, self._sources, self._oracles = lab, sources, oracles
        self._checkers: dict[str, Checker] = {}
        self._recognisers: dict[str, Recogniser] = {}
        self._doing = "starting"

    def answer(self, request: Request | None) -> Reply:
        """None asks whether the oracles can run."""
        try:
            if request is None:
                return self._start()
            checker = self._checkers[request.oracle]
            with checker.within(request.cutoff, request.grace, request.patience):
                return self._do(checker, request.task)
        except Unavailable as reason:
            return Broken(f"an oracle stopped working while {self._doing}: {reason}", False)
        except Exception:
            return Broken(f"shapefuzz failed while {self._doing}:\n{traceback.format_exc()}", True)

    def _start(self) -> Ready:
        states: dict[str, dict[str, str] | str] = {}
        for oracle in self._oracles:
            try:
                checker = self._checkers[oracle.title] = self.lab.checker(oracle)
                self._recognisers[oracle.title] = Recogniser(checker)
                states[oracle.title] = checker.facts
            except Unavailable as reason:
                states[oracle.title] = str(reason)
        return Ready(states)

    def _do(self, checker: Checker, task: Task) -> Reply:
        if isinstance(task, Batch):
            return self._judge(checker, task)
        if isinstance(task, Replay):
            return self._replay(checker, task)
        if isinstance(task, Triage):
            return self._triage(checker, task)
        self._doing = f"comparing {task.finding.facts.id} with older findings"
        recogniser = self._recognisers[checker.oracle.title]
        return Recognised(recogniser.same_bug(task.finding, task.older, task.seconds))

    def _prepare(self, checker: Checker, index: int, draw: Draw) -> _Prepared:
        self._doing = f"generating and evaluating {draw}"
        built = draw.built()
        if built is None:
            return _Prepared(index, draw, None, _NO_CASE)
        return _Prepared(index, draw, built.case, checker.prepare(*built))

    def _prepare_for(
        self, seconds: float, checker: Checker, draws: Mapping[int, Draw]
    ) -> list[_Prepared]:
        """As many as there is time for, and at least one."""
        # Which cases share a program must not depend on the clock, until the run is over.
        end = time.monotonic() + (
            seconds if checker.oracle.pack == 1 else max(checker.seconds_left, seconds)
        )
        prepared = []
        for index, draw in draws.items():
            prepared.append(self._prepare(checker, index, draw))
            if time.monotonic() > end:
                break
        return prepared

    def _judge(self, checker: Checker, batch: Batch) -> Judged:
        title, start = checker.oracle.title, time.monotonic()
        source = self._sources[title]
        draws = {index: source.draw(index) for index in batch.indices}
        # A huge case may wait long for its turn, so it holds no other verdicts back.
        chosen = [i for i in batch.indices if draws[i].family != "huge"] or batch.indices[:1]
        prepared = self._prepare_for(batch.seconds, checker, {i: draws[i] for i in chosen})
        self._doing = f"running cases {chosen[0]} to {chosen[-1]} on {title}"
        trials = [item.trial for item in prepared if isinstance(item.trial, Trial)]
        # What is left of a block would have to be generated again.
        verdicts = checker.judge_for(math.inf if checker.oracle.pack > 1 else batch.seconds, trials)
        tally, hits = Tally(), []
        for index, draw, case, trial in prepared:
            verdict = verdicts.get(trial) if isinstance(trial, Trial) else trial
            if verdict is None:
                continue
            del draws[index]
            verdict = grounded(verdict, case) if case else verdict
            tally.count_case(title, draw.family, verdict)
            source.count(tally, title, index, verdict)
            if isinstance(trial, Trial) and verdict.judged:
                if tier := checker.oracle.tier_of(trial.case):
                    tally.count_tier(title, tier, len(trial.values))
                tally.allow(title, [*trial.allowances(), *checker.oracle.allowances])
                tally.cover(conditions(trial.case, trial.values), len(trial.case.nodes), title)
            elif case:
                tally.miss(title, case, verdict)
            if case and verdict.failed:
                hit = _hit(checker, index, Failure(case, verdict, str(draw)))
                # Only where every node is checked is the first wrong one also the cause.
                names = source.model_nodes(index, verdict.node if checker.oracle.eager else None)
                hits.append(hit._replace(model_nodes=names))
        return Judged(tally, hits, tuple(draws), time.monotonic() - start)

    def _replay(self, checker: Checker, task: Replay) -> Replayed:
        case, finding, place, _ = task
        self._doing = f"replaying {finding.facts.id if finding else 'a regression'}"
        try:
            verdict = replay(checker, case, finding)
            if finding and still_fails(checker, finding, verdict):
                return Replayed(verdict, finding.worded_as(verdict), "failed", [])
        except OutOfTime:
            return Replayed(NO_TIME, finding, "unjudged", [])
        verdict, hits = verdict if finding else grounded(verdict, case), []
        if verdict.failed:
            hits.append(_hit(checker, place, Failure(case, verdict), is_regression=not finding))
        outcome = "passed" if verdict.kind == "agree" else "unjudged"
        return Replayed(verdict, finding, outcome, hits)

    def _triage(self, checker: Checker, task: Triage) -> Triaged:
        hit, title = task.hit, checker.oracle.title

        def earlier() -> list[Case]:
            indices = range(max(hit.place - MOST_EARLIER, 0), hit.place)
            before = map(self._sources[title].draw, indices)
            return [built.case for x in before if x.family != "huge" and (built := x.built())]

        self._doing = f"minimising {hit.failure.seed or 'a stored case'} on {title}"
        outcome = triage(
            checker,
            hit.failure,
            earlier=earlier,
            others=[x for x in self._checkers.values() if x is not checker and not x.oracle.file],
            known=task.known,
            seconds=task.seconds,
        )
        if not isinstance(outcome, Finding):
            return Triaged(outcome)
        return Triaged(outcome, reproducer(checker.oracle, outcome.case, outcome, checker.limits))
