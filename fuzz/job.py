"""A job: a process that generates, evaluates and judges cases beside its own workers."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from typing import NamedTuple

from shapefuzz.engine.case import Case
from shapefuzz.fuzz.coverage import conditions
from shapefuzz.fuzz.plan import Plan
from shapefuzz.fuzz.triage import Failure, signature_of, triage
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.checker import Checker, Lab
from shapefuzz.oracles.limits import Limits
from shapefuzz.oracles.process import Unavailable
from shapefuzz.oracles.trial import Trial
from shapefuzz.oracles.verdict import Verdict
from shapefuzz.regressions.finding import Finding
from shapefuzz.regressions.repro import reproducer
from shapefuzz.regressions.signature import Signature
from shapefuzz.reports.tally import Tally


class Hit(NamedTuple):
    """A failure that has not been triaged. Hits with one `key` are taken for the same bug."""

    index_in_run: int
    oracle: str
    failure: Failure
    key: Signature
    batch: range


@dataclass
class Batch:
    indices: range
    tally: Tally = field(default_factory=Tally)
    hits: list[Hit] = field(default_factory=list)


class TriageRequest(NamedTuple):
    hit: Hit
    known: frozenset[Signature]
    seconds: float


class Triaged(NamedTuple):
    outcome: Finding | Signature | None
    reproducer: str = ""


class Ready(NamedTuple):
    """For each oracle, facts about its environment or the reason why it cannot run."""

    oracles: dict[str, dict[str, str] | str]


class Broken(NamedTuple):
    message: str
    is_our_fault: bool


class Job:
    def __init__(self, lab: Lab, plan: Plan) -> None:
        self.lab, self.plan = lab, plan
        self.checkers: dict[str, Checker] = {}
        self.doing = "starting"

    def start(self, oracles: Sequence[Oracle]) -> Ready:
        states: dict[str, dict[str, str] | str] = {}
        for oracle in oracles:
            try:
                self.checkers[oracle.title] = self.lab.checker(oracle)
                states[oracle.title] = self.checkers[oracle.title].facts
            except Unavailable as reason:
                states[oracle.title] = str(reason)
        return Ready(states)

    def _cases(self, indices: range) -> dict[int, Case]:
        cases = {}
        for index in indices:
            token = self.plan.token(index)
            self.doing = f"generating {token}"
            if case := token.case():
                cases[index] = case
        return cases

    def _prepare(self, checker: Checker, index: int, case: Case | None) -> Trial | Verdict:
        token = self.plan.token(index)
        self.doing = f"evaluating {token}"
        if case is None:
            return Verdict(
                "skipped", "the generator found no case within the chosen ops and dtypes"
            )
        if token.family not in checker.oracle.families:
            return Verdict("unsupported", f"the {token.family} family")
        return checker.prepare(case)

    def run(self, indices: range) -> Batch:
        batch, cases = Batch(indices), self._cases(indices)
        judged: dict[int, Trial] = {}
        for title, checker in self.checkers.items():
            prepared = [self._prepare(checker, index, cases.get(index)) for index in indices]
            self.doing = f"running cases {indices.start} to {indices.stop - 1} on {title}"
            verdicts = checker.judge(prepared, pack=checker.oracle.pack)
            for index, trial, verdict in zip(indices, prepared, verdicts):
                batch.tally.count(title, verdict)
                if isinstance(trial, Trial) and verdict.judged:
                    judged[index] = trial
                    batch.tally.allow(title, trial.allowances())
                if verdict.failed:
                    failure = Failure(cases[index], verdict, str(self.plan.token(index)))
                    key = signature_of(checker, cases[index], verdict)
                    batch.hits.append(Hit(index, title, failure, key, indices))
        batch.hits.sort(key=lambda hit: hit.index_in_run)
        batch.tally.cases = len(indices)
        batch.tally.families.update(self.plan.token(index).family for index in indices)
        for trial in judged.values():
            batch.tally.cover(conditions(trial.case, trial.values), len(trial.case.nodes))
        return batch

    def triage(self, request: TriageRequest) -> Triaged:
        hit, checker = request.hit, self.checkers[request.hit.oracle]

        def earlier() -> list[Case]:
            before = self._cases(range(hit.batch.start, hit.index_in_run))
            return [case for i, case in before.items() if self.plan.token(i).family != "huge"]

        self.doing = f"minimising {hit.failure.seed} on {hit.oracle}"
        others = [other for other in self.checkers.values() if other is not checker]
        outcome = triage(
            checker,
            hit.failure,
            earlier=earlier,
            others=others,
            known=request.known,
            seconds=request.seconds,
        )
        if not isinstance(outcome, Finding):
            return Triaged(outcome)
        return Triaged(outcome, reproducer(checker.oracle, outcome.case, outcome, checker.limits))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def serve(channel: Connection, plan: Plan, oracles: Sequence[Oracle], limits: Limits) -> None:
    """The main function of a job's process. Its workers die with it, however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    job = Job(Lab(limits), plan)
    try:
        channel.send(job.start(oracles))
        while True:
            request = channel.recv()
            channel.send(job.run(request) if isinstance(request, range) else job.triage(request))
    except (EOFError, BrokenPipeError, ConnectionResetError):
        return
    except Unavailable as reason:
        channel.send(Broken(f"an oracle stopped working while {job.doing}: {reason}", False))
    except Exception:
        channel.send(Broken(f"shapefuzz failed while {job.doing}:\n{traceback.format_exc()}", True))
