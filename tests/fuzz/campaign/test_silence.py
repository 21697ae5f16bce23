"""Which findings a silence rule fits, and which no rule hides."""

import pytest
from driving import case, node, tensor

from shapefuzz.fuzz.campaign.silence import Silencer, SilenceRule
from shapefuzz.regressions.finding import Facts, Finding
from shapefuzz.reports.model.run import Entry, Run

CASE = case(
    [tensor("x", "int64", [2]), tensor("none", "int64", [0], [])],
    [node("y", "neg", "x"), node("z", "concat", "y", "none", axis=0)],
)
FINDING = Finding(CASE, Facts("a", "onnxruntime,optimiser=off", "error", "Size (0) is BAD"))


def rule(**selectors):
    return SilenceRule.from_table({"reason": "why", **selectors})


@pytest.mark.parametrize(
    ("fitting", "other"),
    [
        ({"oracle": "onnxruntime"}, {"oracle": "onnx"}),
        ({"oracle": "onnxruntime,optimiser=off"}, {"oracle": "onnxruntime,opset=13"}),
        ({"kind": ["crash", "error"]}, {"kind": "error", "op": "add"}),
        ({"severity": "low"}, {"severity": "high"}),
        ({"message": "(0) is bad"}, {"message": "Size.*BAD"}),
        ({"dtype": "int64"}, {"dtype": "int32"}),
        ({"op": "concat", "condition": "empty"}, {"op": "neg", "condition": "empty"}),
    ],
)
def test_a_finding_must_fit_every_key(fitting, other):
    assert rule(**fitting).fits(FINDING) and not rule(**other).fits(FINDING)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"op": "neg"}, "needs a reason"),
        ({"reason": "why"}, "would hide everything"),
        ({"reason": "why", "message": ""}, "expected text"),
        ({"reason": "why", "ops": "neg"}, "did you mean 'op'"),
        ({"reason": "why", "op": "MatMul"}, "did you mean 'matmul'"),
        ("neg", "expected a table"),
    ],
)
def test_a_wrong_rule_is_refused(table, message):
    with pytest.raises(ValueError, match=message):
        SilenceRule.from_table(table)


@pytest.mark.parametrize(
    "change",
    [
        {"status": "regressed"},
        {"finding": FINDING.amended(known=True)},
        {"finding": FINDING.amended(kind="crash")},
    ],
)
def test_a_hidden_finding_comes_back_once_no_rule_may_hide_it(change):
    run, entry = Run(1, {}, ()), Entry(FINDING, "", "new")
    silencer = Silencer([rule(kind="error")], run)
    run.entries.append(entry)
    assert silencer.hides(entry) and run.entries == []
    vars(entry).update(change)
    assert silencer.regressed() == [entry] * ("status" in change)
    assert not silencer.hides(entry) and run.entries == [entry]
