"""The benchmarks' own arithmetic. Their figures are for docs/performance.md, and are not tested."""

import json
import sys

import hunting
import pytest
from driving import ROOT, execute

BURN = "import time\nwhile time.process_time() < 0.5: pass"


def test_the_time_of_an_orphan_is_counted(tmp_path):
    parent = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {BURN!r}])"
    command = [sys.executable, "-c", parent]
    script = f"import measuring; print(measuring.measured({command!r}, '.').cpu)"
    assert float(execute([sys.executable, "-c", script], ROOT / "benchmarks").stdout) >= 0.48


def test_a_bug_counts_once_and_an_unlabelled_finding_not_at_all(tmp_path, capsys):
    (tmp_path / ".shapefuzz").mkdir()
    counts = {"cases": 10, "mean_ops": 3, "elements": {"checked": 500}}
    (tmp_path / ".shapefuzz/summary.json").write_text(json.dumps(counts))
    announced = {"unread": 1.0, "one": 2.0, "its-twin": 3.0}
    hunting.report("1.0", [tmp_path], [announced], {"one": "a bug", "its-twin": "a bug"})
    printed = capsys.readouterr().out
    assert "| 1 | 1 | 3 | 2.0 | 10 | 3.0 | 50 |" in printed
    assert "Not labelled" in printed and printed.rstrip().endswith("unread")


@pytest.mark.parametrize("oracle", ["onnxruntime", "torch-compile"])
def test_no_finding_is_labelled_as_two_bugs(oracle):
    names = [name for bug in hunting.labels_of(oracle).values() for name in bug]
    assert len(names) == len(set(names)) > 20
