"""What release 26e57fd stored opens whole, and gets scopes that hide nothing.

That release made the archive, which therefore never changes:

1. a night on the planted oracle that is in it found four bugs, and one was promoted as known;
2. `neg` was mended, and a second night saw that;
3. a night on ONNX Runtime, in `ort`, met a shipped bug, and kept its own case under that id.
"""

import json
import tarfile

import pytest
from driving import ROOT, shapefuzz, statuses, summary

from shapefuzz.regressions.finding import read

NIGHT = "nightly --oracle planted:NUMPY --family edge --seed 4 --cases 200 --jobs 1"
STATUSES = {
    "planted-NUMPY-abs-947b9921": "open",
    "planted-NUMPY-add-7c21356a": "known",
    "planted-NUMPY-sub-de17fc04": "open",
}


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "release-26e57fd.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_its_files_are_written_back_as_they_were(folder):
    paths = [*folder.glob("*/findings/*/case.json"), *folder.rglob("*.case.json")]
    assert len(paths) == 6
    for path in paths:
        assert json.loads(read(path).text()) == json.loads(path.read_text())


def test_its_history_gives_its_findings_again_with_scopes(folder):
    shapefuzz(folder, "report --history .shapefuzz/history.sqlite --out again", status=0)
    for old, new in zip(*(summary(folder, x)["findings"] for x in (".shapefuzz", "again"))):
        assert old.items() <= new.items() and f" in {old['ops'][0]} when " in new["scope"]


def test_the_next_night_keeps_every_id_status_and_note(folder):
    shapefuzz(folder, NIGHT, status=0)
    assert statuses(folder) == STATUSES
    found = summary(folder)["findings"]
    assert [x["note"] for x in found] == ["", "planted in add", ""] and all(
        x["hits"] for x in found
    )


@pytest.mark.parametrize("condition", ["a.size > 8", "np.isnan(a).any()", "0 in a.shape"])
def test_none_of_its_bugs_hides_a_library_that_has_got_worse(folder, condition):
    runtime = folder / "planted_runtime.py"
    runtime.write_text(runtime.read_text().replace(condition, "True"))
    shapefuzz(folder, NIGHT, status=1)
    assert STATUSES.items() < statuses(folder).items()


def test_the_shipped_bug_that_it_met_is_still_known(folder):
    night = "nightly --oracle onnxruntime --family edge --op sum --dtype int64 --cases 100"
    shapefuzz(folder, f"{night} --seed 1 --jobs 1 --out ort", status=0)
    assert statuses(folder, "ort") == {"onnxruntime-sum-3c9905a4": "known"}
