"""A campaign on a real Dask scheduler and workers, all on the loopback address."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest
from driving import TWO_BUGS, shapefuzz, started, summary, wait_until
from planted_numpy import plant

pytest.importorskip("distributed")

RUN = f"run {TWO_BUGS} --seed 3 --cases 4000"
# Dask finds its own address by aiming a socket at a public host, unless it is told one.
LOOPBACK_ONLY = """import os, sys

def refuse_others(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.bind") else None
    if isinstance(address, tuple) and address[0] != "127.0.0.1":
        with open(os.path.join(os.path.dirname(__file__), "refused"), "a") as log:
            print(event, address, file=log)
        raise PermissionError("this test stays on the loopback address")

sys.addaudithook(refuse_others)
"""


@contextmanager
def dask(folder, role, *options):
    command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
    # An idle worker would otherwise profile itself, on a core that the test needs.
    quiet = os.environ | {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
    with (folder / f"{role}.log").open("a") as log:
        process = subprocess.Popen([*command, *options], cwd=folder, stderr=log, env=quiet)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def on_loopback(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    (refused := tmp_path / "refused").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    yield
    assert refused.read_text() == ""


@contextmanager
def cluster(folder, size):
    """The scheduler's address, and the workers."""
    file, one_thread = folder / "scheduler.json", ["--no-nanny", "--nthreads", "1"]
    with ExitStack() as processes:
        processes.enter_context(dask(folder, "scheduler", "--port", "0"))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        workers = [
            processes.enter_context(dask(folder, "worker", *one_thread)) for _ in range(size)
        ]
        wait_until(lambda: (folder / "worker.log").read_text().count("Registered to") == size)
        address = json.loads(file.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        yield address, workers


def test_a_worker_compares_with_a_baseline(tmp_path):
    spec = plant(tmp_path, ops=["neg"], neg="if 'PLANTED' in os.environ: raise ValueError()")
    (tmp_path / "old").write_text(f'#!/bin/sh\nPLANTED=1 exec {sys.executable} "$@"\n')
    (tmp_path / "old").chmod(0o755)
    run = f"run --oracle {spec} --family edge --cases 8 --memory 1GiB --baseline"
    with cluster(tmp_path, 1) as (address, _):
        shapefuzz(tmp_path, run, tmp_path / "old", "--scheduler", address, status=0)
    assert {finding["status"] for finding in summary(tmp_path)["findings"]} == {"fixed"}


def test_a_worker_that_stops_answering_does_not_hold_the_reports_back(tmp_path):
    spec = plant(tmp_path, ops=["neg"], neg="raise ValueError('planted')")
    run = f"run --oracle {spec} --family edge --time 4s --timeout 1s --scheduler"
    with cluster(tmp_path, 1) as (address, [worker]), started(tmp_path, run, address) as process:
        next(line for line in process.stdout if line.startswith("new "))
        worker.send_signal(signal.SIGSTOP)
        with suppress(subprocess.TimeoutExpired):
            process.wait(60)  # Dask itself gives a worker up after five minutes
        process.kill()
    assert process.returncode == 1 and summary(tmp_path)["completed"]


@pytest.mark.parametrize(
    "end", ["--time 4s", pytest.param("--cases 99999", marks=pytest.mark.slow)]
)
def test_a_run_that_loses_all_its_workers_fails_and_says_why(tmp_path, end):
    spec = plant(tmp_path, ops=["neg"], neg="raise ValueError('planted')")
    run = f"run --oracle {spec} --family edge {end} --timeout 1s --scheduler"
    with cluster(tmp_path, 1) as (address, [worker]), started(tmp_path, run, address) as process:
        next(line for line in process.stdout if line.startswith("new "))
        worker.kill()
        with suppress(subprocess.TimeoutExpired):
            process.wait(120)
        process.kill()
        output = process.stdout.read()
    assert process.returncode == 125 and "waiting: the Dask cluster" in output
    assert "has had no worker" in summary(tmp_path)["problem"]


@pytest.mark.slow
def test_losing_a_worker_midway_changes_no_finding(tmp_path):
    shapefuzz(tmp_path, RUN, "--out", "local", status=1)
    with (
        cluster(tmp_path, 2) as (address, workers),
        started(tmp_path, RUN, "--scheduler", address) as process,
    ):
        next(line for line in process.stdout if line.startswith("new "))
        workers[0].kill()
        output = process.stdout.read()
    assert process.returncode == 1, output
    local, spread = summary(tmp_path, "local"), summary(tmp_path)
    assert (local["verdicts"], local["coverage"]) == (spread["verdicts"], spread["coverage"])
    found = [[(f["id"], f["seed"], f["hits"]) for f in s["findings"]] for s in (local, spread)]
    assert found[0] == found[1]
