"""A known bug hides no other. Every fault here is planted."""

import html
import json

import pytest
from driving import data, node, shapefuzz, statuses, summary, tensor
from planted_numpy import plant

NIGHT = "nightly --oracle planted:NUMPY --family edge --cases 60 --jobs 1"
LONE = "if len(xs) == 1: return xs[0] + np.ones((), xs[0].dtype)\n"
BACKWARDS = "xs = xs[::-1]\n"


def night(folder, seed, status, **faults):
    plant(folder, ops=list(faults), dtypes=["int32", "float32"], **faults)
    return shapefuzz(folder, f"{NIGHT} --seed {seed}", status=status)


def test_two_bugs_in_one_concat(tmp_path):
    night(tmp_path, 1, 1, concat=LONE)
    [lone] = statuses(tmp_path)
    night(tmp_path, 2, 1, concat=LONE + BACKWARDS)
    [backwards] = statuses(tmp_path).keys() - {lone}
    assert statuses(tmp_path) == {lone: "open", backwards: "new"}
    night(tmp_path, 3, 0, concat=BACKWARDS)
    assert statuses(tmp_path) == {lone: "fixed", backwards: "open"}


def test_two_new_bugs_are_two_findings_though_one_shrinks_into_the_other(tmp_path):
    night(tmp_path, 1, 1, concat=LONE + BACKWARDS)
    scopes = sorted(finding["scope"] for finding in summary(tmp_path)["findings"])
    assert [scope.partition("operands is ")[2][:10] for scope in scopes] == [
        "at least 2",
        "at most 1",
    ]


@pytest.mark.parametrize(
    "condition",
    ["a.size > 8", "a.dtype == np.int32", "(a < 0).any()", "a.ndim == 0", "np.isnan(a).any()"],
)
def test_a_bug_that_spreads_is_new_and_a_mended_library_is_as_it_was(tmp_path, condition):
    narrow = f"if {condition}: return np.full_like(a, 77)"
    night(tmp_path, 1, 1, neg=narrow)
    [first] = statuses(tmp_path)
    stored = tmp_path / ".shapefuzz" / "findings" / first / "case.json"
    case = json.loads(stored.read_text())
    night(tmp_path, 2, 1, neg="return np.full_like(a, 77)")
    [second] = statuses(tmp_path).keys() - {first}
    assert statuses(tmp_path) == {first: "open", second: "new"}
    log = night(tmp_path, 3, 0, neg=narrow).stdout
    assert statuses(tmp_path) == {first: "open", second: "fixed"}
    stored.unlink()
    shapefuzz(tmp_path, "report", status=0)
    assert json.loads(stored.read_text()) == case
    [found] = (finding for finding in summary(tmp_path)["findings"] if finding["id"] == first)
    for text in log, html.unescape((tmp_path / ".shapefuzz" / "report.html").read_text()):
        assert found["scope"] in text and found["met"]["seed"] in text


def test_a_failing_control_is_new_though_no_generated_case_shows_it(tmp_path):
    wrong = "if a.size > 1: return np.full_like(a, 77)\n"
    night(tmp_path, 1, 1, neg=wrong)
    [first] = statuses(tmp_path)
    stored = json.loads((tmp_path / ".shapefuzz" / "findings" / first / "case.json").read_text())
    [x] = stored["finding"]["controls"][0]["inputs"]
    only_there = f"if list(a.shape) == {x['shape']} and a.ravel().tolist() == {x['values']}:"
    night(tmp_path, 1, 1, neg=f"{wrong}{only_there} raise ValueError('planted')")
    news = [finding for finding in summary(tmp_path)["findings"] if finding["status"] == "new"]
    assert [finding["kind"] for finding in news] == ["error"]


def test_a_refusal_and_a_wrong_result_of_empty_tensors_are_two_findings(tmp_path):
    refusal = "if not a.size and a.ndim > 1: raise ValueError('planted')"
    fault = f"{refusal}\nif not a.size: return a[None]"
    plant(tmp_path, ops=["neg"], neg=fault)
    shapefuzz(tmp_path, f"{NIGHT} --cases 400 --max-ops 1 --seed 1", status=1)
    assert sorted(finding["kind"] for finding in summary(tmp_path)["findings"]) == [
        "error",
        "shape",
    ]


EQUAL = "a.shape == b.shape and a.size and (a == b).all()"


@pytest.mark.parametrize(
    ("narrow", "gross"),
    [
        ("return np.full_like(a, 7)", "return np.subtract(a, b) + np.full((), 7, a.dtype)"),
        ("raise ValueError('equal operands')", "raise RuntimeError('the kernel is missing')"),
    ],
    ids=["value", "error"],
)
def test_a_bug_whose_condition_has_no_name_does_not_excuse_its_own_controls(
    tmp_path, narrow, gross
):
    night(tmp_path, 1, 1, sub=f"if {EQUAL}: {narrow}")
    first = statuses(tmp_path).keys()
    night(tmp_path, 2, 1, sub=gross)
    night(tmp_path, 1, 0, sub=f"if {EQUAL}: {narrow}")
    assert {name for name, status in statuses(tmp_path).items() if status != "fixed"} == first
    night(tmp_path, 2, 1, sub=gross)


def test_a_regression_that_starts_to_fail_within_a_known_scope_is_red(tmp_path):
    night(tmp_path, 1, 1, neg="if a.size > 8 and a.ravel()[0] != 99: return a + 1")
    shapefuzz(tmp_path, "promote --known", *statuses(tmp_path), status=0)
    mine = data([tensor("x", "int32", [9], [99] * 9)], [node("y", "neg", "x")])
    (tmp_path / "regressions" / "cases" / "mine.json").write_text(json.dumps(mine))
    night(tmp_path, 1, 0, neg="if a.size > 8 and a.ravel()[0] != 99: return a + 1")
    night(tmp_path, 1, 1, neg="if a.size > 8: return a + 1")


def test_minimise_replaces_no_stored_case(tmp_path):
    night(tmp_path, 1, 1, neg="return a + 1")
    [found] = summary(tmp_path)["findings"]
    path = tmp_path / ".shapefuzz" / "findings" / found["id"] / "case.json"
    path.write_text(edited := path.read_text().replace('"kind"', '"note": "mine", "kind"'))
    minimise = "minimise --oracle planted:NUMPY"
    assert found["id"] in shapefuzz(tmp_path, minimise, found["seed"], status=1).stdout
    plant(tmp_path, ops=["neg"], dtypes=["int32", "float32"], neg="raise ValueError('planted')")
    assert "error: ValueError" in shapefuzz(tmp_path, minimise, found["id"], status=1).stdout
    assert path.read_text() == edited
