"""Triage of real bugs of ONNX Runtime: which pass is to blame, and which failures are repeats."""

from driving import case, node, tensor
from interpreters import stored

from shapefuzz.fuzz.triage.attribution import responsible_pass
from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.fuzz.triage.known import KnownBugs
from shapefuzz.fuzz.triage.triage import Conclusion, triage
from shapefuzz.oracles.process.nursery import Nursery


def test_a_wrong_rewrite_is_named_after_its_pass(on):
    inputs = [tensor("m", "float32", [2, 3], [1, 2, 3, 4, 5, 6]), tensor("v", "float32", [2])]
    product = case(inputs, [node("t", "transpose", "m"), node("y", "matmul", "t", "v")])
    checker = on("onnxruntime")
    failure = Failure(product, checker.check([product])[0])
    facts = triage(checker, failure, KnownBugs(checker), others=[on("torch")]).bug.facts
    assert (facts.optimiser_pass, facts.elsewhere) == ("MatmulTransposeFusion", {"torch": "agree"})
    assert "With the optimiser off it passes." in facts.remarks
    assert "onnxruntime is the odd one out" in facts.remarks[-1]


def test_a_repeat_of_a_wrong_rewrite_is_recognised_without_a_new_worker(on, monkeypatch):
    inputs = [tensor("m", "float32", [2, 3], [1, 2, 3, 4, 5, 6]), tensor("v", "float32", [2])]
    product = case(inputs, [node("t", "transpose", "m"), node("y", "matmul", "t", "v")])
    checker = on("onnxruntime")
    failure, known = Failure(product, checker.check([product])[0]), KnownBugs(checker)
    bug = triage(checker, failure, known).bug
    checker.check([product])
    monkeypatch.delattr(Nursery, "fork")
    assert triage(checker, failure, known) == Conclusion(bug)
    assert checker.oracle.label == "onnxruntime" and checker.check([product])[0].failed


def test_a_late_pass_that_runs_twice_is_named_with_few_new_workers(on, monkeypatch):
    checker, moved = on("onnxruntime"), stored("onnxruntime-quantize-1dcd10bf").case
    forks, fork = [], Nursery.fork
    monkeypatch.setattr(Nursery, "fork", lambda *args: forks.append(args) or fork(*args))
    assert responsible_pass(checker, moved) == "TransposeOptimizer" and len(forks) <= 3


def test_a_bug_is_met_through_any_of_our_ops_that_reaches_its_kernel(on):
    checker, bug = on("onnxruntime"), stored("onnxruntime-where-aaa5d64e").finding
    inputs = [tensor("x", "float32", [2]), tensor("m", "bool", [2], [True, False])]
    inputs.append(tensor("source", "float32", [2], [-0.0, 1]))
    graph = case(inputs, [node("y", "masked_scatter", "x", "m", "source")])
    failure = Failure(graph, checker.check([graph])[0])
    assert triage(checker, failure, KnownBugs(checker, [bug])) == Conclusion(bug)


def test_a_known_bug_is_not_reported_anew_for_want_of_time(on):
    x, checker = tensor("x", "int64", [2], [2**53 + 1, 0]), on("onnxruntime")
    plain, known = case([x], [node("y", "sum", "x")]), KnownBugs(checker)
    bug = triage(checker, Failure(plain, checker.check([plain])[0]), known).bug
    longer = case([x], [node("n", "neg", "x"), node("y", "sum", "n")])
    failure = Failure(longer, checker.check([longer])[0])
    assert triage(checker, failure, known, seconds=0) == Conclusion(bug)
    hurried = triage(checker, failure, KnownBugs(checker), seconds=0).bug
    assert "ran out of time" in hurried.facts.remarks[0]
