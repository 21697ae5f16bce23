"""Runs commands, and counts the CPU time of every process that they start."""

import ctypes
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

SHAPEFUZZ = [sys.executable, "-m", "shapefuzz"]
SMALL_FAMILIES = ("edge", "dynamic", "grad", "invalid")
SMALL = " ".join(f"--family {family}" for family in SMALL_FAMILIES)
ENVIRONMENTS = Path(__file__).parent.parent / ".environments"


def environment(name):
    """The folder of a virtual environment made from benchmarks/environments/NAME.txt."""
    folder, recipe = ENVIRONMENTS / name, Path(__file__).parent / "environments" / f"{name}.txt"
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = [folder / "bin/python", "-m", "pip", "install", "--quiet", "--requirement", recipe]
    subprocess.run([*install, "--disable-pip-version-check"], check=True)
    return folder


def batches(size, total=None):
    """Ranges of the indices of a run's cases."""
    for start in itertools.count(0, size) if total is None else range(0, total, size):
        yield range(start, start + size if total is None else min(start + size, total))


def adopt_orphans():
    """Or the time of a worker that outlived its parent would be counted by nobody."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def descendants_seconds():
    """The CPU time so far of all that this process has started, alive or ended."""
    me = psutil.Process()
    seconds = sum(me.cpu_times()[2:4])
    for process in me.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def cpu_seconds():
    return time.process_time() + descendants_seconds()


def reap():
    with suppress(ChildProcessError):
        while True:
            os.wait()


class Cost(NamedTuple):
    cpu: float
    wall: float
    output: str


def measured(command, folder, **options):
    """Nothing else may be running under this process."""
    adopt_orphans()
    cpu, wall = descendants_seconds(), time.monotonic()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=folder, text=True, **pipes, **options)
    wall = time.monotonic() - wall
    reap()
    if done.returncode not in (0, 1):
        sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-3000:]}")
    return Cost(descendants_seconds() - cpu, wall, done.stdout)


def announcements(words, folder, budget):
    """Each new finding of a run on one job, the CPU time at which it was announced, and a function
    that ends the run before its budget does.
    """
    folder.mkdir(parents=True)
    adopt_orphans()
    start, stopped = descendants_seconds(), threading.Event()
    command = [*SHAPEFUZZ, "run", "--jobs", "1", "--time", "24h", *words.split()]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as run:

        def stop_at_the_budget():
            while run.poll() is None and descendants_seconds() - start < budget:
                if stopped.wait(0.5):
                    break
            run.send_signal(signal.SIGINT)

        threading.Thread(target=stop_at_the_budget, daemon=True).start()
        for line in run.stdout:
            if line.startswith("new ") and (spent := descendants_seconds() - start) <= budget:
                yield line.split()[1], spent, stopped.set
    reap()
    assert run.returncode == 128 + signal.SIGINT, f"the run in {folder} ended by itself"


def summary_in(folder):
    return json.loads((Path(folder) / ".shapefuzz/summary.json").read_text())


def campaign(words):
    """The cost and the summary of `shapefuzz run` in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        return measured([*SHAPEFUZZ, "run", *words.split()], folder), summary_in(folder)


def sizes(summary):
    """Cells for the mean ops and the mean checked elements of a run's cases."""
    return f"{summary['mean_ops']:.1f}", f"{summary['elements']['checked'] / summary['cases']:,.0f}"


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))
