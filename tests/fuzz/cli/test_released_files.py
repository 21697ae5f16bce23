"""What release 68fba13 stored opens whole, with its ids and statuses.

That release made the archive, which therefore never changes, on the planted oracle that is in it:

1. a night found four bugs, and the one in `add` was promoted as known;
2. `neg` was mended, and a second night saw that;
3. a `run` of 4,000 cases found a fifth, in `matmul`, and was stopped by SIGTERM after 200.
"""

import json
import sys
import tarfile

import pytest
from driving import ROOT, execute, shapefuzz, statuses, summary

from shapefuzz.regressions.finding import read

ORACLE = "--oracle planted:NUMPY"
INTERRUPTED = "planted-NUMPY-matmul-6e53e555"
STATUSES = {
    "planted-NUMPY-abs-8516b7dd": "open",
    "planted-NUMPY-add-b0f6df69": "known",
    "planted-NUMPY-sub-2dcf7a79": "open",
    INTERRUPTED: "new",
}


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "release-68fba13.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(old[key], new[key]) for key in old)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def test_its_case_files_are_written_back_as_they_were(folder):
    paths = [*folder.glob(".shapefuzz/findings/*/case.json"), *folder.rglob("*.case.json")]
    assert len(paths) == 6
    for path in paths:
        assert json.loads(read(path).text()) == json.loads(path.read_text())


def test_its_history_gives_its_summary_and_findings_again(folder):
    shapefuzz(folder, "report --history .shapefuzz/history.sqlite --out again", status=0)
    assert is_within(summary(folder), summary(folder, "again"))
    then, now = (folder / out / "findings" / INTERRUPTED for out in (".shapefuzz", "again"))
    assert (then / "repro.py").read_text() == (now / "repro.py").read_text()


def test_the_next_night_keeps_every_id_and_status(folder):
    shapefuzz(folder, f"nightly {ORACLE} --family edge --seed 4 --cases 150 --jobs 1", status=1)
    assert statuses(folder) == STATUSES
    assert summary(folder)["replays"]["agree"] == 1  # the mended one is still watched
    tests = [sys.executable, "-m", "pytest", "--shapefuzz-oracle=planted:NUMPY", "regressions"]
    assert "1 xfailed" in execute(tests, folder).stdout


def test_its_interrupted_run_resumes(folder):
    assert "resumed at case 200" in shapefuzz(folder, "run --resume --jobs 1", status=1).stdout
    result = summary(folder)
    assert (result["completed"], result["seed"], result["cases"]) == (True, 3, 4000)
    assert sum(result["verdicts"].values()) == 4000
    assert statuses(folder) == {INTERRUPTED: "new"}
    assert result["findings"][0]["hits"] == result["verdicts"]["dtype"]
