"""What counts as a hang or a leak, and what is only the machine's or a cache's doing."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from driving import case, node, tensor
from planted_numpy import LEAKS, SLEEPS, SPINS, plant

from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.process.clocks import OutOfTime
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.spec import oracle_from

NEG = case([tensor("x", "int32", [2])], [node("y", "neg", "x")])
TIMEOUT = 0.5


@pytest.fixture
def with_neg(tmp_path, monkeypatch):
    """Gives the checker of an oracle whose `neg` first runs the source given."""
    monkeypatch.syspath_prepend(tmp_path)
    with Lab(Limits(timeout=TIMEOUT)) as lab:
        yield lambda source: lab.checker(oracle_from(plant(tmp_path, "watched", neg=source)))
    sys.modules.pop("watched")


@pytest.mark.parametrize("fault", [SLEEPS, SPINS])
def test_a_worker_that_sleeps_or_spins_has_hung(with_neg, fault):
    [verdict] = with_neg(fault).check([NEG])
    assert (verdict.kind, verdict.node) == ("timeout", "y")


def test_a_worker_that_is_stopped_for_a_while_has_not(with_neg):
    stops = f"""
        worker = os.getpid()
        if os.fork() == 0:
            os.kill(worker, signal.SIGSTOP)
            time.sleep({3 * TIMEOUT})
            os.kill(worker, signal.SIGCONT)
            os._exit(0)
        os.wait()"""
    start = time.monotonic()
    assert with_neg(stops).check([NEG])[0].kind == "agree"
    assert time.monotonic() - start > 3 * TIMEOUT


def test_a_worker_that_waits_for_a_busy_core_has_not(with_neg):
    core = min(os.sched_getaffinity(0))
    computes = f"""
        os.sched_setaffinity(0, [{core}])
        end = time.process_time() + {TIMEOUT / 2}
        while time.process_time() < end: pass"""
    checker = with_neg(computes)
    with ExitStack() as rivals:
        for _ in range(4):
            # The scheduler may share a core by session, and each worker's has its own.
            rival = subprocess.Popen(["sh", "-c", "while :; do :; done"], start_new_session=True)
            rivals.callback(rival.wait)
            rivals.callback(rival.kill)
            os.sched_setaffinity(rival.pid, [core])
        start = time.monotonic()
        assert checker.check([NEG])[0].kind == "agree"
        assert time.monotonic() - start > TIMEOUT


def test_a_cutoff_gives_no_verdict_unless_its_grace_shows_the_hang(with_neg):
    checker = with_neg(SLEEPS)
    with checker.within(0.05), pytest.raises(OutOfTime):
        checker.check([NEG])
    checker.check([case([tensor("x", "int32", [2])], [node("y", "abs", "x")])])  # a new worker
    with checker.within(TIMEOUT / 2, grace=60):
        assert checker.check([NEG])[0].kind == "timeout"


def test_a_leak_is_blamed_on_its_own_case(with_neg):
    other = case([tensor("x", "int32", [2])], [node("y", "abs", "x")])
    checker = with_neg(LEAKS)
    verdicts = checker.check([other, NEG, other, NEG], timeout=30)
    assert [verdict.kind for verdict in verdicts] == ["agree", "memory"] * 2


def test_a_cache_that_fills_up_is_no_leak(with_neg):
    checker = with_neg(f"{LEAKS}\ndel _kept()[:-12]")
    assert {verdict.kind for verdict in checker.check([NEG] * 20, timeout=30)} == {"agree"}


def test_a_crash_keeps_the_failed_check_that_its_frames_follow(with_neg):
    log = "F1 a.cc:1] Check failed: planted\\n" + "@ 0x1 frame\\n" * 200
    [verdict] = with_neg(f'import os; os.write(2, b"{log}"); os.abort()').check([NEG])
    assert verdict.message.splitlines()[1] == "Check failed: planted"
