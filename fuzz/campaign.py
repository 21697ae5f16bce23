"""The loop of a run: hands batches and triage to the jobs, and gathers what they send back."""

import multiprocessing
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from shapefuzz.fuzz.job import Batch, Broken, Ready, Triaged, TriageRequest, serve
from shapefuzz.fuzz.ledger import Ledger
from shapefuzz.fuzz.plan import Plan
from shapefuzz.fuzz.triage import MINIMISE_SECONDS
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.limits import Limits
from shapefuzz.reports.run import Run

MOST_WAITING = 100  # hits, beyond which fuzzing waits for triage
OVERTIME_MINIMISE_SECONDS = 15.0


@dataclass(frozen=True)
class Settings:
    plan: Plan
    oracles: Sequence[Oracle]
    optional: Sequence[Oracle]  # used if they can run
    limits: Limits
    jobs: int
    cases: int | None
    seconds: float | None


class Campaign:
    """Batches are taken in order and hits are triaged one at a time, so that the findings do not
    depend on the number of jobs.
    """

    def __init__(
        self, settings: Settings, ledger: Ledger, show: Callable[[Run, str | None], None]
    ) -> None:
        self.settings, self.ledger, self.run, self.show = settings, ledger, ledger.run, show
        size = min(oracle.batch for oracle in settings.oracles)
        self._batches = settings.plan.batches(size, settings.cases)
        self._finished: dict[int, Batch] = {}
        self._taken_to = 0
        self._idle: list[Connection] = []
        self._busy: list[Connection] = []
        self._triaging = False
        self._deadline = float("inf")

    def carry_out(self) -> None:
        run, started = self.run, time.monotonic()
        with self._jobs():
            while self._busy and not run.signal and not run.problem:
                for channel in wait(self._busy, timeout=0.1):
                    assert isinstance(channel, Connection)
                    self._receive(channel)
                if not run.signal and not run.problem:
                    self._dispatch()
                run.seconds = time.monotonic() - started
                self.show(run, None)
            run.completed = not run.signal and not run.problem
        for batch in self._finished.values():
            self._take(batch)
        self.ledger.close()
        for title in run.environments if run.completed else ():
            if not run.tally.judged(title) and not run.problem:
                run.problem = f"{title} ran no case: {run.tally.commonest_reason(title)}"

    @contextmanager
    def _jobs(self) -> Iterator[None]:
        context, settings, processes = multiprocessing.get_context("spawn"), self.settings, []
        try:
            for _ in range(settings.jobs):
                ours, theirs = context.Pipe()
                arguments = settings.plan, [*settings.oracles, *settings.optional], settings.limits
                processes.append(context.Process(target=serve, args=(theirs, *arguments)))
                # Ctrl-C reaches the whole group, and a job must not print a traceback as it starts.
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                processes[-1].start()
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
                theirs.close()
                self._busy.append(ours)
            yield
        finally:
            for process in (process for process in processes if process.pid):
                process.kill()
                process.join()

    def _receive(self, channel: Connection) -> None:
        self._busy.remove(channel)
        self._idle.append(channel)
        try:
            message = channel.recv()
        except (EOFError, OSError):
            message = None if self.run.signal else Broken("a job's process died", True)
        if isinstance(message, Ready):
            self._note(message)
        elif isinstance(message, Batch):
            self._finished[message.indices.start] = message
            while self._taken_to in self._finished:
                self._take(self._finished.pop(self._taken_to))
        elif isinstance(message, Triaged):
            self._triaging = False
            self.ledger.settle(message)
        elif isinstance(message, Broken):
            self.run.problem, self.run.is_our_fault = message

    def _note(self, ready: Ready) -> None:
        run, optional = self.run, [oracle.title for oracle in self.settings.optional]
        if self.settings.seconds and not run.environments:  # start-up is outside the time
            self._deadline = time.monotonic() + self.settings.seconds
        for title, state in ready.oracles.items():
            if isinstance(state, dict):
                if title not in run.environments:
                    self.show(run, f"{title}: {state['library']} on {state['device']}")
                run.environments[title] = state
            elif title not in optional:
                run.problem = f"{title} cannot run: {state}"
            elif title not in run.left_out:
                run.left_out[title] = state
                self.show(run, f"{title} is left out: {state}")

    def _take(self, batch: Batch) -> None:
        self._taken_to = batch.indices.stop
        self.run.tally.add(batch.tally)
        self.ledger.waiting.extend(batch.hits)

    def _dispatch(self) -> None:
        while self._idle and (request := self._next_request()) is not None:
            channel = self._idle.pop()
            self._busy.append(channel)
            channel.send(request)

    def _next_request(self) -> TriageRequest | range | None:
        overtime = time.monotonic() > self._deadline
        if not self._triaging and (hit := self.ledger.next_to_triage()):
            self._triaging = True
            seconds = OVERTIME_MINIMISE_SECONDS if overtime else MINIMISE_SECONDS
            return TriageRequest(hit, self.ledger.known, seconds)
        if (overtime and self._taken_to) or len(self.ledger.waiting) > MOST_WAITING:
            return None
        return next(self._batches, None)


@contextmanager
def noting_signals(run: Run) -> Iterator[None]:
    """Makes Ctrl-C and SIGTERM end the campaign in good order, and leave its report alone."""

    def note(number: int, frame: Any) -> None:
        run.signal = number

    previous = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
