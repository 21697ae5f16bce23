"""Jobs on a Dask cluster, one to each thread of its workers."""

import copy
import sys
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import distributed

from shapefuzz import __version__
from shapefuzz.fuzz.campaign.job import Job
from shapefuzz.fuzz.campaign.messages import Broken, Ready, Reply, Request
from shapefuzz.fuzz.campaign.pool import STARTING
from shapefuzz.fuzz.campaign.source import CaseSource
from shapefuzz.fuzz.generator.tokens import GENERATOR_VERSION
from shapefuzz.oracles.base import Oracle
from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.process.nursery import Unavailable

CONNECT_SECONDS = 30  # for the first worker, and for one to come back once all are lost
ROLL_CALL_SECONDS = 1
DISMISS_SECONDS = 2  # a worker that has stopped answering must not hold the reports back


class _Brief(NamedTuple):
    """All that a worker needs to join a campaign at any point."""

    campaign: str
    versions: tuple[str, int]
    python: str  # the client's own, which stands for each worker's own
    sources: Mapping[str, CaseSource]
    oracles: Sequence[Oracle]
    limits: Limits


_jobs: dict[tuple[str, int], Job] = {}  # in a Dask worker, by campaign and thread


def _job(brief: _Brief) -> Job:
    oracles = [copy.copy(oracle) for oracle in brief.oracles]
    for oracle in oracles:
        oracle.python = sys.executable if oracle.python == brief.python else oracle.python
    return Job(Lab(brief.limits), brief.sources, oracles)


def _answer(brief: _Brief, request: Request | None) -> Reply:
    if brief.versions != (__version__, GENERATOR_VERSION):
        return Broken(f"a Dask worker has shapefuzz {__version__}, not {brief.versions[0]}", False)
    if request is None:
        job = _job(brief)
        with job.lab:
            return job.answer(None)
    key = brief.campaign, threading.get_ident()
    if key not in _jobs:
        asked_at = time.monotonic()
        # A client that was killed had no chance to dismiss its job on this thread.
        for stale in [other for other in list(_jobs) if other[1] == key[1]]:
            _jobs.pop(stale).lab.close()
        _jobs[key] = _job(brief)
        if not isinstance(ready := _jobs[key].answer(None), Ready):
            return ready
        for title, state in ready.oracles.items():
            if isinstance(state, str):
                return Broken(f"{title} cannot run on one of the Dask workers: {state}", False)
        request = request._replace(cutoff=request.cutoff - (time.monotonic() - asked_at))
    return _jobs[key].answer(request)


def _dismiss(campaign: str) -> None:
    for key in [key for key in list(_jobs) if key[0] == campaign]:
        _jobs.pop(key).lab.close()


class DaskPool:
    """A request has the same reply wherever it runs, so Dask may repeat that of a lost worker."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._client: Any = None
        self._tickets: dict[Any, int] = {}
        self._threads, self._is_ready = 1, False
        self._called_at = self._staffed_at = time.monotonic()
        self.trouble = ""

    def start(
        self, sources: Mapping[str, CaseSource], oracles: Sequence[Oracle], limits: Limits
    ) -> None:
        versions = __version__, GENERATOR_VERSION
        self._brief = _Brief(uuid.uuid4().hex, versions, sys.executable, sources, oracles, limits)
        try:
            self._client = distributed.Client(self._address, timeout=CONNECT_SECONDS)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise Unavailable(f"the Dask cluster at {self._address}: {error}") from None
        self._staffed_at = time.monotonic()
        self.submit(STARTING, None)

    def has_room(self) -> bool:
        return self._is_ready and len(self._tickets) < self._threads

    def submit(self, ticket: int, request: Request | None) -> None:
        # In a partial, the arguments are not searched for Dask's own collections and keys.
        task = partial(_answer, self._brief, request)
        self._tickets[self._client.submit(task, key=f"shapefuzz-{uuid.uuid4().hex}")] = ticket

    def collect(self, seconds: float) -> list[tuple[int, Reply]]:
        with suppress(TimeoutError, CancelledError):
            distributed.wait(list(self._tickets), timeout=seconds, return_when="FIRST_COMPLETED")
        replies = [self._reply(future) for future in list(self._tickets) if future.done()]
        if time.monotonic() > self._called_at + ROLL_CALL_SECONDS:
            self._call_the_roll()
        if self._tickets and self._called_at > self._staffed_at + CONNECT_SECONDS:
            fault = self.trouble or f"the Dask scheduler at {self._address} has not answered"
            message = f"{fault} for {CONNECT_SECONDS} s; `--resume` goes on from here"
            replies.append((STARTING, Broken(message, False)))
        return replies

    def _call_the_roll(self) -> None:
        """Dask keeps a request waiting for ever, and says nothing, when it has no worker."""
        self._called_at = time.monotonic()
        with suppress(Exception):  # a scheduler may be slow, and a lost one cancels the requests
            threads = sum(self._client.nthreads(callback_timeout=DISMISS_SECONDS).values())
            is_stuck = not threads and bool(self._tickets)
            self.trouble = f"the Dask cluster at {self._address} has had no worker" * is_stuck
            if threads:
                self._staffed_at, self._threads = self._called_at, threads

    def _reply(self, future: Any) -> tuple[int, Reply]:
        try:
            reply: Reply = future.result()
        except (Exception, CancelledError) as error:
            reply = Broken(f"the Dask cluster failed: {type(error).__name__}: {error}", False)
        if isinstance(reply, Ready):  # every worker must run just those that the first one could
            working = [o for o in self._brief.oracles if isinstance(reply.oracles[o.title], dict)]
            self._brief = self._brief._replace(oracles=working)
            self._is_ready = True
        return self._tickets.pop(future), reply

    def close(self) -> None:
        if self._client:
            with self._client, suppress(OSError):
                self._client.cancel(list(self._tickets))
                dismiss = partial(_dismiss, self._brief.campaign)
                self._client.run(dismiss, on_error="ignore", callback_timeout=DISMISS_SECONDS)
