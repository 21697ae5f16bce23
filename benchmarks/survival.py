"""Kills a run at random moments, resuming it each time, and compares it with an unbroken run.

python benchmarks/survival.py [KILLS]
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

RUN = "-m shapefuzz run --oracle onnxruntime --family edge --jobs 1 --seed 1 --cases 40000"


def start(out, *more):
    command = [sys.executable, *RUN.split(), "--out", out, *more]
    return subprocess.Popen(command, cwd=out.parent, stdout=subprocess.PIPE, text=True)


def result(out):
    summary = json.loads((out / "summary.json").read_text())
    return summary["verdicts"], {f["id"]: (f["status"], f["hits"]) for f in summary["findings"]}


def main(kills, folder):
    whole, broken, announced = folder / "whole", folder / "broken", set()
    start(whole).communicate()
    for kill in range(kills):
        with start(broken, *["--resume"] * bool(kill)) as process:
            first = process.stdout.readline().strip()
            time.sleep(random.uniform(0, 5))
            assert process.poll() is None, "the run ended first; give it more cases"
            process.kill()
            announced |= {line.split()[1] for line in process.stdout if line.startswith("new ")}
        with closing(sqlite3.connect(broken / "history.sqlite")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            assert announced <= {name for [name] in db.execute("SELECT id FROM findings")}
        print(f"{first}; killed, with {len(announced)} findings announced and kept", flush=True)
    start(broken, "--resume").communicate()
    assert result(broken) == result(whole), (result(broken), result(whole))
    print(f"after {kills} kills, the verdicts and findings are those of the unbroken run")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 20, Path(scratch))
