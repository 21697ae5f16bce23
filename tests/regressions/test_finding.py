"""What a finding keeps, and what tells it from another."""

import pytest
from driving import case, node, tensor

from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.regressions.finding import Facts, Finding, from_json
from shapefuzz.regressions.scope import Scope


def finding(op="neg", size=1, after=(), **facts):
    graph = case([tensor("x", "int32", [size])], [node("y", op, "x")])
    return Finding(graph, Facts(id="a", oracle="torch", node="y", **facts), after)


def test_a_hang_after_other_cases_is_told_by_its_op_alone():
    earlier = (finding(kind="value").case,)
    scope = finding(size=0, kind="timeout", after=earlier).scope
    assert scope == Scope({"timeout": ()}, ("aten.neg",), passes_alone=True)
    assert finding(size=0, kind="timeout").scope.when["empty"]


@pytest.mark.parametrize(
    ("kind", "message", "how"),
    [
        ("memory", "a leak: each run keeps more", ("leak", "")),
        ("value", "the sign of a zero: y is 0.0", ("sign", "")),
        ("mutation", "aliasing: y shares memory with x", ("aliasing", "")),
        ("mutation", "out of bounds: before x", ("out of bounds", "")),
        ("shape", "a broad defect: it truncates\ny has shape ()", ("defect", "it truncates")),
    ],
)
def test_an_earlier_release_gave_the_cause_in_the_message(kind, message, how):
    stored = finding(kind=kind, message=message).to_json()
    assert from_json(stored).finding.facts.symptom == how


def test_an_error_that_is_reworded_every_night_keeps_one_remark_on_that():
    found = finding(kind="error", message="on host alpha", remarks=("Another.",))
    for host in "beta", "gamma":
        found = found.worded_as(Verdict("error", f"on host {host}", "y"))
    assert found.facts.remarks == ("Another.", "Its error used to read: on host beta")


def test_a_failure_has_a_scope_though_a_constraint_is_on_computed_floats():
    nodes = [node("scale", "sum", "x"), node("y", "quantize", "x", "scale", to="uint8")]
    graph = case([tensor("x", "float32", [2], [1, 2])], nodes)
    facts = Facts(id="a", oracle="onnxruntime", kind="value")
    assert str(Finding(graph, facts).scope).startswith("value in QuantizeLinear beside ReduceSum")
