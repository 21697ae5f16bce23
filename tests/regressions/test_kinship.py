"""One bug is one finding, however it shows, and two bugs are two."""

from dataclasses import replace

import pytest
from driving import case, node, shapefuzz, summary, tensor
from interpreters import stored
from planted_numpy import plant

from shapefuzz.fuzz.triage.failure import Failure
from shapefuzz.oracles.judging.verdict import DEFECT, Verdict
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.regressions.finding import Facts, Finding
from shapefuzz.regressions.kinship import are_one_bug

ABORTED = "died with signal 6 (Aborted)\n"


def key(op, kind, message, spec="dynet"):
    graph = case([tensor("x", "float32", [2])], [node("y", op, "x")])
    return Failure(graph, Verdict(kind, message, "y")).signature(oracle_from(spec))


def test_a_defect_is_one_signature_before_any_triage():
    truncates = key("neg", "value", f"{DEFECT}float16 truncates\ny[0] is 1")
    assert key("exp", "error", f"{DEFECT}float16 truncates\nValueError") == truncates
    assert key("neg", "value", f"{DEFECT}another\ny[0] is 1") != truncates
    assert key("neg", "value", f"{DEFECT}float16 truncates\n", "tvm") != truncates
    assert key("neg", "value", "y[0] is 1") != truncates


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("a.cpp:1: f<int>: Assertion `n <= 4' failed.", "loat>: Assertion `n <= 4' failed.", True),
        ("F01 a.cc:9] Check failed: n < m (3 vs. 2)", "F02] Check failed: n < m (5 vs. 1)", True),
        ("Assertion `n <= size()' failed.", "Assertion `s.standard()' failed.", False),
        ("Assertion `false' failed.", None, False),
        ("vector:1123: Assertion '__n < this->size()' failed.", None, False),
        ("malloc.c:2617: sysmalloc: Assertion `old_top == initial_top' failed.", None, False),
        ("", None, False),
    ],
)
def test_crashes_in_two_ops_are_one_if_an_assertion_identifies_them(first, second, are_one):
    ours, theirs = ABORTED + first, ABORTED + (second or first)
    assert (key("neg", "crash", ours) == key("exp", "crash", theirs)) == are_one


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("onnxruntime-b8173347", "onnxruntime-c9f4200b", True),
        ("onnxruntime-b8173347", "onnxruntime-matmul-7390f3a0", True),
        ("onnxruntime-logsumexp-float16-overflow", "onnxruntime-logsumexp-opset-28", True),
        ("torch-batch_norm-61d027a3", "torch-batch_norm-of-no-channels", True),
        ("onnxruntime-matmul-7390f3a0", "onnxruntime-matmul_integer-5c794412", False),
        ("onnxruntime-matmul-7390f3a0", "onnxruntime-MatMulAddFusion-07f347f5", False),
        ("onnxruntime-sum-69ac6618", "onnxruntime-sum-3c9905a4", False),
        ("onnxruntime-einsum-of-empty-axis", "onnxruntime-einsum-implicit-capital", False),
    ],
)
def test_the_kinship_of_real_findings(first, second, are_one):
    assert are_one_bug(stored(first).finding, stored(second).finding) == are_one


def test_errors_on_empty_tensors_may_differ_by_the_name_of_the_op():
    old = stored("onnxruntime-layer_norm-of-empty-axis").finding
    rms = replace(old, case=case([tensor("x", "float32", [0])], [node("y", "neg", "x")]))
    assert are_one_bug(rms.amended(message=old.facts.message.replace("Layer", "RMS")), old)
    assert not are_one_bug(rms.amended(message="Fail: it is empty"), old)


def test_two_spellings_of_one_node_may_be_refused_in_different_words():
    old = stored("onnxruntime-conv_transpose-dilated-output-padding").finding
    [plain] = old.case.nodes

    def refused(**changes):
        graph = replace(old.case, nodes=(replace(plain, **changes),))
        return replace(old, case=graph).amended(message="InvalidArgument: other words")

    assert are_one_bug(refused(spelling="sized"), old)
    assert not are_one_bug(refused(attrs={**plain.attrs, "dilations": (1,)}), old)


def test_a_wrong_sign_of_zero_is_its_last_ops_whatever_made_the_zero():
    old = stored("onnxruntime-where-aaa5d64e").finding
    inputs = [tensor("c", "bool", [], [True]), tensor("x", "float32", [], [-0.5])]
    nodes = [node("y", "ceil", "x"), node("z", "where", "c", "y", "x")]
    assert are_one_bug(replace(old, case=case(inputs, nodes)), old)
    assert not are_one_bug(replace(old, case=case(inputs[1:], nodes[:1])), old)


def test_an_op_that_fails_on_empty_tensors_in_two_ways_shows_the_worse(tmp_path):
    fault = (
        "if a.size == 0 and a.dtype == 'float32': raise ValueError('planted')\n"
        "return np.negative(a) if a.size else np.zeros(1, a.dtype)"
    )
    spec = plant(tmp_path, ops=["neg"], dtypes=["float32", "int32"], neg=fault)
    words = f"run --oracle {spec} --family edge --max-ops 1 --cases 150 --jobs 1 --seed 1"
    announced = shapefuzz(tmp_path, words, status=1).stdout
    result = summary(tmp_path)
    [finding] = result["findings"]
    assert "planted" in announced and finding["kind"] == "shape"
    assert finding["hits"] == result["verdicts"]["error"] + result["verdicts"]["shape"]


def test_a_broad_pass_with_one_wording_is_one_bug_in_any_op():
    def found(op, message):
        graph = case([tensor("x", "float32", [2])], [node("y", op, "x")])
        return Finding(
            graph, Facts("a", "onnxslim", "error", message, optimiser_pass="shape_inference")
        )

    assert are_one_bug(found("sum", "ValueError: no shape"), found("prod", "ValueError: no shape"))
    assert not are_one_bug(found("sum", "ValueError: no shape"), found("prod", "IndexError: list"))
