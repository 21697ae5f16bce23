"""A known bug hides no other. Every fault here is planted."""

import html
import json

import pytest
from driving import shapefuzz, statuses, summary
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


def test_a_refusal_and_a_wrong_result_of_one_op_are_two_findings(tmp_path):
    fault = "if a.size > 8: raise ValueError('planted')\nif a.size > 1: return a + 1"
    night(tmp_path, 1, 1, neg=fault)
    assert sorted(finding["kind"] for finding in summary(tmp_path)["findings"]) == [
        "error",
        "value",
    ]
