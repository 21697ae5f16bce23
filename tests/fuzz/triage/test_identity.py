"""A finding keeps its id and status when its error is reworded, and takes in no other bug."""

import json
import sys

import pytest
from driving import data, execute, node, shapefuzz, statuses, summary, tensor
from planted_numpy import plant

SPEC = "planted:NUMPY"
OPTIONS = f"--oracle {SPEC} --family edge --cases 30 --jobs 1"
RANDOM_WORD = "''.join(random.SystemRandom().choices(string.ascii_lowercase[6:], k=7))"


def raises(words):
    return f"raise ValueError({words})"


def keep_as_known(folder, nodes, dtype="int32", **facts):
    finding = {"id": "kept", "oracle": SPEC, "known": True} | facts
    path = folder / "regressions" / "cases" / "kept.case.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(data([tensor("x", dtype, [2])], nodes, finding=finding)))


def under_pytest(folder):
    command = [sys.executable, "-m", "pytest", "-q", f"--shapefuzz-oracle={SPEC}", "regressions"]
    return execute(command, folder).stdout


@pytest.mark.parametrize(
    "part",
    [
        "str(uuid.uuid4())",
        f"tempfile.mktemp() + ' ' + repr(object()) + ' ' + {RANDOM_WORD}",
        # One word for all the workers of a job, and another in each job and on each night.
        "''.join(random.Random(os.getppid()).choices(string.ascii_lowercase[6:], k=7))",
    ],
    ids=["uuid", "name, address and word", "word of a job"],
)
def test_an_error_that_changes_every_time_is_one_finding_on_every_night(tmp_path, part):
    plant(tmp_path, add=raises(f"'the kernel of ' + {part} + ' cannot be built here'"))
    shapefuzz(tmp_path, f"nightly {OPTIONS} --jobs 2 --seed 1", status=1)
    [first] = summary(tmp_path)["findings"]
    assert first["hits"] == summary(tmp_path)["verdicts"]["error"] > 1
    shapefuzz(tmp_path, f"nightly {OPTIONS} --seed 2", status=0)
    assert statuses(tmp_path) == {first["id"]: "open"}


def test_a_reworded_error_keeps_its_id_everywhere_but_in_bisection(tmp_path):
    keep_as_known(
        tmp_path, [node("y", "add", "x", "x")], kind="error", node="y", message="ValueError: old"
    )
    plant(tmp_path, add="raise TypeError('quite other words')")
    for command in "run", "nightly":
        shapefuzz(tmp_path, f"{command} {OPTIONS} --seed 1 --out {command}", status=0)
        assert statuses(tmp_path, command) == {"kept": "known"}
    seed = summary(tmp_path, "run")["findings"][0]["met"]["seed"]
    assert "findings/kept" in shapefuzz(tmp_path, f"minimise {seed} --oracle {SPEC}").stdout
    assert "1 xfailed" in under_pytest(tmp_path)
    stored = "regressions/cases/kept.case.json"
    shapefuzz(tmp_path, f"replay --bisect {stored} --oracle {SPEC}", status=125)


def test_a_case_that_another_minimiser_left_keeps_its_id(tmp_path):
    # The stored case has floats. Integers fail too, which its scope learns when it is first met.
    plant(tmp_path, ops=["neg"], dtypes=["int32", "float32"], neg="return a")
    keep_as_known(tmp_path, [node("y", "neg", "x")], "float32", kind="value", node="y")
    shapefuzz(tmp_path, f"run {OPTIONS} --seed 1", status=0)
    assert statuses(tmp_path) == {"kept": "known"}


def test_another_bug_beside_a_reworded_one_is_new(tmp_path):
    keep_as_known(
        tmp_path, [node("y", "add", "x", "x")], kind="error", node="y", message="ValueError: old"
    )
    fault = f"if a.ndim > 1: {raises(repr('too many dims'))}\n{raises(repr('new words'))}"
    plant(tmp_path, ops=["add"], add=fault)
    shapefuzz(tmp_path, f"run {OPTIONS} --seed 1", status=1)
    found = {f["message"]: f["status"] for f in summary(tmp_path)["findings"]}
    assert found == {"ValueError: new words": "known", "ValueError: too many dims": "new"}


@pytest.mark.parametrize(
    ("faults", "status"),
    [({"add": "return a"}, 1), ({"from_numpy": raises("'the licence has expired'")}, 125)],
    ids=["a wrong value", "an error for anything"],
)
def test_a_known_error_excuses_no_other_failure_of_its_case(tmp_path, faults, status):
    keep_as_known(tmp_path, [node("y", "add", "x", "x")], kind="error", message="ValueError: old")
    plant(tmp_path, **faults)
    assert "1 failed" in under_pytest(tmp_path)
    shapefuzz(tmp_path, f"nightly {OPTIONS} --seed 1", status=status)
