"""Bugs that ship with shapefuzz, and bugs that upstream has fixed."""

import json
import sys

import pytest
from driving import case, data, execute, node, shapefuzz, summary, tensor
from planted_numpy import plant

from shapefuzz.engine.errors import CaseError
from shapefuzz.fuzz.campaign.grouping import Grouping
from shapefuzz.fuzz.campaign.statuses import Statuses
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.known import KnownBugs
from shapefuzz.oracles.judging.verdict import Verdict
from shapefuzz.oracles.process.limits import Limits
from shapefuzz.oracles.spec import oracle_from, oracles_from
from shapefuzz.regressions.finding import Facts, Finding, from_json
from shapefuzz.regressions.shipped import shipped
from shapefuzz.reports.model.run import Entry, Run

ORT = oracle_from("onnxruntime")
SHIPPED = {finding.facts.id: finding for finding in shipped([ORT])}
OPEN, FIXED = "onnxruntime-sum-3c9905a4", "onnxruntime-ReshapeFusion-845bb172"
NEG = [tensor("x", "int32", [2])], [node("y", "neg", "x")]


def first_night():
    return Statuses([], [], list(SHIPPED.values()))


def as_found(name):
    old = SHIPPED[name]
    return old.succeeding(Finding(old.case, Facts(name, "onnxruntime", "value")))


def test_an_oracle_gets_the_shipped_bugs_of_its_name():
    labels = {f.facts.oracle for f in shipped([oracle_from("torch,threads=5")])}
    assert labels == {"torch,threads=5"}
    both = shipped([oracle_from("torch"), oracle_from("torch,threads=2")])
    assert {f.facts.oracle for f in both} == {"torch", "torch,threads=2"}
    assert len({f.facts.id for f in both}) == len(both)


def test_of_the_shipped_bugs_a_night_replays_the_fixed_and_those_it_has_met():
    assert FIXED in first_night().findings and OPEN not in first_night().findings
    met = Statuses([], [Entry(as_found(OPEN), "", "")], list(SHIPPED.values()))
    assert met.findings[OPEN].facts.note == SHIPPED[OPEN].facts.note


@pytest.mark.parametrize(
    ("name", "outcome", "release", "status"),
    [
        (OPEN, "failed", "1.32.0", "known"),
        (FIXED, "failed", "1.26.0", "known"),
        (FIXED, "failed", "1.27.0.dev1", "known"),
        (FIXED, "failed", "1.27.0+cpu", "regressed"),
        (FIXED, "failed", "1.100", "regressed"),
        (FIXED, "passed", "1.32.0", None),
        (FIXED, "passed", "1.20.0", None),
    ],
)
def test_the_status_of_a_shipped_bug(name, outcome, release, status):
    entry = first_night().entry(SHIPPED[name], "", outcome, Run(1, {}, ()), f"ort {release}")
    assert (entry and entry.status) == status


@pytest.mark.parametrize(("name", "is_there"), [(OPEN, True), (FIXED, False)])
def test_a_shipped_bug_takes_in_a_failure_only_if_its_own_case_fails(lab, name, is_there):
    bug, checker = SHIPPED[name], lab.checker(ORT)
    failure = Failure(bug.case, Verdict(bug.facts.kind, bug.facts.message, bug.facts.node))
    assert bug.scope.holds(failure.sighting(ORT))
    assert KnownBugs(checker, [bug]).holding(failure) == (bug if is_there else None)


def bug_of(checker, graph):
    return KnownBugs(checker, SHIPPED.values()).holding(Failure(graph, *checker.check([graph])))


def test_a_shipped_bug_holds_another_op_of_its_kernel(lab):
    attributes = {"kernel": [2], "strides": [2], "dilations": [2], "auto_pad": "same_lower"}
    graph = case([tensor("x", "float32", [1, 1, 2])], [node("y", "avg_pool", "x", **attributes)])
    assert bug_of(lab.checker(ORT), graph).facts.id == "onnxruntime-max_pool-same-dilated"


def test_a_pass_that_only_prepares_for_a_known_one_makes_no_new_finding(lab):
    inputs = [tensor("q", "int8", [1, 1, 1]), tensor("w", "float32", [1, 1])]
    inputs += [tensor("b", "float32", [1]), tensor("scale", "float32", [], [1], constant=True)]
    inputs += [tensor("zero", "int8", [], [0], constant=True)]
    nodes = [node("x", "dequantize", "q", "scale", "zero"), node("y", "matmul", "x", "w")]
    graph = case(inputs, [*nodes, node("z", "add", "y", "b")], opset=21)
    assert bug_of(lab.checker(ORT), graph).facts.id == "onnxruntime-QDQS8ToU8Transformer-488f37f2"


def test_a_regression_keeps_a_bisection_that_was_made_after_it():
    kept = Finding(case(*NEG), Facts("a", "torch", "value", known=True))
    past = Entry(kept.amended(bisection=("Node: y.",)), "", "")
    assert Statuses([kept], [past]).findings["a"].facts.bisection == ("Node: y.",)


@pytest.mark.parametrize(("fixed_in", "status"), [("0.1", "regressed"), ("999", "known")])
def test_a_fixed_bug_that_comes_back_fails_the_night_and_its_test(tmp_path, fixed_in, status):
    plant(tmp_path, ops=["neg"], neg="return a")
    facts = {"id": "kept", "oracle": "planted:NUMPY", "kind": "value", "node": "y", "known": True}
    path = tmp_path / "regressions" / "cases" / "kept.case.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(data(*NEG, finding=facts | {"fixed_in": fixed_in})))
    words = "nightly --oracle planted:NUMPY --family edge --dtype int32 --cases 3 --jobs 1 --seed 1"
    shapefuzz(tmp_path, words, status=int(status == "regressed"))
    assert [found["status"] for found in summary(tmp_path)["findings"]] == [status]
    command = [sys.executable, "-m", "pytest", "-q", "--shapefuzz-oracle=planted:NUMPY", path]
    assert {"regressed": "1 failed", "known": "1 xfailed"}[status] in execute(
        command, tmp_path
    ).stdout


@pytest.mark.parametrize("facts", [{"fixed_in": "soon"}, {"intended": True}, {"same_as": "../a"}])
def test_a_fact_that_cannot_be_used_is_refused_by_name(facts):
    finding = {"id": "a", "oracle": "torch", "kind": "value"} | facts
    with pytest.raises(CaseError, match=next(iter(facts))):
        from_json(data(*NEG, finding=finding))


def test_a_shipped_bug_that_was_mended_here_and_is_back_has_regressed():
    run = Run(1, {}, ())
    past = Entry(as_found(OPEN), "", "fixed", 0, "passed", run.started, run.started)
    statuses = Statuses([], [past], list(SHIPPED.values()))
    assert statuses.entry(SHIPPED[OPEN], "", "failed", run, "ort 1.32.0").status == "regressed"


def test_a_shipped_bug_has_not_regressed_because_another_case_under_its_id_was_mended():
    run, planted = Run(1, {}, ()), Finding(case(*NEG), as_found(OPEN).facts)
    past = Entry(planted, "", "fixed", 0, "passed", run.started, run.started)
    statuses = Statuses([], [past], list(SHIPPED.values()))
    assert statuses.findings[OPEN].case == SHIPPED[OPEN].case
    assert statuses.entry(SHIPPED[OPEN], "", "failed", run, "ort 1.32.0").status == "known"


@pytest.mark.parametrize("spec", ["onnxruntime,provider=Other", "onnx:backend,module=mine"])
def test_other_code_under_the_same_name_has_no_shipped_bugs(spec):
    assert shipped([oracle_from(spec)]) == []


def test_a_release_that_lacks_the_fix_does_not_hide_that_it_failed_in_another():
    old, new = oracles_from(["onnxruntime,python=old", "onnxruntime,python=new"])
    run = Run(1, {}, ())
    run.environments = {old.title: {"library": "ort 1.26"}, new.title: {"library": "ort 1.32"}}
    statuses = Statuses([SHIPPED[FIXED]], [])
    grouping = Grouping(run, statuses, Limits(), lambda entry: None)
    for oracle in old, new:
        grouping.note_replay(oracle, SHIPPED[FIXED], "failed")
    assert [entry.status for entry in run.entries] == ["regressed"]
