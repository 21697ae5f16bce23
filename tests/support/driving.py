"""Runs shapefuzz as a user does, and builds the cases that tests share."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from shapefuzz.engine.graph import casefile
from shapefuzz.fuzz.generator.catalogue import G1
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.tokens import Token

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "shapefuzz"]
SMALL = "--family edge --family dynamic --family grad --family invalid"
# For tests of the machinery round a run, which want real findings but few: those in int64 sums and
# powers. Among all the ops there are so many that minimising them takes minutes.
TWO_BUGS = "--oracle onnxruntime --family edge --dtype int64 --dtype float32"
TWO_BUGS += " --op sum --op pow --op neg --op add --op transpose --op concat"
FIRST_OPS = " ".join(f"--op {op}" for op in G1.rules)  # in which eager torch has next to no bugs


def execute(command, folder, **options):
    return subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, timeout=600, **options
    )


def shapefuzz(folder, words, *more, status=None, **options):
    done = execute([*COMMAND, *words.split(), *more], folder, **options)
    assert status in (None, done.returncode), done.stdout + done.stderr
    return done


def _heed_ctrl_c():
    """A shell has its background jobs ignore it, and the tests may be one."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def started(folder, words, *more):
    """A run in a process group of its own, as under a shell."""
    command = [*COMMAND, *words.split(), *map(str, more)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(
        command, cwd=folder, text=True, start_new_session=True, preexec_fn=_heed_ctrl_c, **pipes
    )


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def summary(folder, out=".shapefuzz"):
    return json.loads((folder / out / "summary.json").read_text())


def statuses(folder, out=".shapefuzz"):
    return {finding["id"]: finding["status"] for finding in summary(folder, out)["findings"]}


def tensor(name, dtype, shape, values=None, **more):
    contents = {"fill": {"cycle": [1, 2, 3]}} if values is None else {"values": values}
    return {"name": name, "dtype": dtype, "shape": shape, **contents, **more}


def node(name, op, *args, **attributes):
    return {"name": name, "op": op, "args": list(args), **attributes}


def data(inputs, nodes, **more):
    return {"format": 1, "inputs": inputs, "nodes": nodes, "outputs": [nodes[-1]["name"]], **more}


def case(inputs, nodes, **more):
    return casefile.from_json(data(inputs, nodes, **more))


def generated(family, count, oracle=None):
    profile = Profile(oracle.ops, oracle.dtypes) if oracle else Profile()
    return [Token(family, number, profile).case() for number in range(count)]


def frozen(family, count):
    """Cases that no new op will change."""
    profile = Profile(tuple(G1.rules), G1.dtypes, catalogue=G1)
    return [Token(family, number, profile).case() for number in range(count)]


LONE_CONCAT = data([tensor("x", "int64", [2, 1], [6, 5])], [node("y", "concat", "x", axis=1)])
