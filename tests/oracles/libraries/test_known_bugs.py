"""A known bug excuses failures only while a stored case shows that the library has it."""

import json
import re
import sys

import bugs_found
import pytest
from driving import LONE_CONCAT, execute
from interpreters import (
    APART,
    CASES,
    checker_for,
    environment_of,
    interpreter,
    require_its_bugs,
    stored,
)
from known_bugs import SPECS, folder_of, library_of

from shapefuzz.engine.ops import documented_ops
from shapefuzz.regressions.finding import read
from shapefuzz.regressions.replay import replay

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
FIRST_SPECS = {folder_of(spec): spec for spec in reversed(SPECS)}
BUGS = [(spec, bug) for spec in FIRST_SPECS.values() for bug in library_of(spec).bugs]
FIRSTS = {path.parent: path for path in sorted(CASES.glob("*/*.case.json"), reverse=True)}
ORACLE_OF = {folder: read(path).finding.facts.oracle for folder, path in FIRSTS.items()}
# Those of the libraries that have an interpreter of their own.
FOLDERS = {f: spec for f, spec in sorted(ORACLE_OF.items()) if environment_of(spec) in APART}


@pytest.mark.parametrize(("spec", "bug"), BUGS, ids=[bug.regression for _, bug in BUGS])
def test_a_listed_bug_accounts_for_its_regression(lab, spec, bug):
    assert set(bug.ops.split()) <= {"*", *documented_ops()}
    checker, finding = checker_for(lab, bug.only or spec), stored(bug.regression).finding
    require_its_bugs(checker)
    verdict = replay(checker, finding.case, finding)
    if bug.by_processor and verdict.kind == "agree":
        pytest.skip("this processor does not have the bug")
    assert finding.facts.known and verdict.failed, verdict
    assert bug in library_of(spec).explaining(checker.oracle, finding.case, verdict), verdict


def test_the_page_of_bugs_lists_the_stored_findings():
    page = bugs_found.PAGE.read_text(encoding="utf-8")
    assert page == bugs_found.page(page), "run `python benchmarks/bugs_found.py`"
    tables = page.partition(bugs_found.END)[0]
    names = [path.name.removesuffix(".case.json") for path in CASES.glob("*/*.case.json")]
    assert names and [name for name in names if tables.count(f": `{name}`") != 1] == []


def test_the_totals_count_each_bug_of_the_newest_release_once(tmp_path):
    told = {
        "a": {"releases": "1.9 to 1.10", "note": "x | <b> and `a * b`"},
        "b": {"same_as": "a", "kind": "crash"},
        "fixed": {"releases": "1.8", "fixed_in": "1.9"},
        "untried": {"releases": "1.9"},
        "meant": {"intended": True, "link": "https://example.org/1"},
    }
    (tmp_path / "new").mkdir()
    for name, facts in told.items():
        facts = {"id": name, "oracle": "torch", "kind": "error", "note": name} | facts
        finding = facts | {"environment": {"library": "new 1.10+cpu"}}
        path = tmp_path / "new" / f"{name}.case.json"
        path.write_text(json.dumps(LONE_CONCAT | {"finding": finding}))
    page = bugs_found.page("", tmp_path)
    assert "| [new](#new) | 1.10 | 1 | 1 | 0 | 0 | 1 | 2 |" in page
    assert r"| x \| \<b> and `a * b`: `a`<br>b: `b` | high | 1.9 to 1.10<br>1.10 |  |" in page


@pytest.mark.parametrize(("folder", "spec"), FOLDERS.items(), ids=[f.name for f in FOLDERS])
@pytest.mark.slow
def test_each_stored_bug_still_shows(checker, tmp_path, folder, spec):
    require_its_bugs(checker)
    done = execute([*PYTEST, folder, "--shapefuzz-python", interpreter(spec)], tmp_path)
    count = len(list(folder.iterdir()))
    assert re.search(rf"^{count} xfailed in", done.stdout, re.M), done.stdout


def test_the_stored_bugs_skip_without_their_libraries(tmp_path):
    done = execute([*PYTEST, *map(FIRSTS.get, FOLDERS)], tmp_path)
    assert re.search(rf"^{len(FOLDERS)} skipped in", done.stdout, re.M), done.stdout
