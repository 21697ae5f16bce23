"""A broad defect is named as such, and hides no other bug."""

import pytest
from driving import tensor
from interpreters import require_its_bugs
from library_checks import one_node

from shapefuzz.engine.numerics.dtypes import INT32
from shapefuzz.oracles.judging.trial import Trial
from shapefuzz.oracles.spec import oracle_from


def pair(op, dtype, xs, ys, **more):
    return one_node(
        op, tensor("x", dtype, [len(xs)], xs), tensor("z", dtype, [len(ys)], ys, **more)
    )


@pytest.mark.parametrize(
    ("spec", "one", "words"),
    [
        ("migraphx", pair("add", "float16", [2048], [3.5]), "float16 is truncated"),
        ("migraphx", pair("add", "float16", [65504], [20]), "float16 is truncated"),
        ("openvino", pair("add", "uint8", [200], [200]), "integers saturate"),
        ("openvino", pair("add", "float64", ["inf"], [1]), "an infinite float64"),
        ("openvino", pair("matmul", "int32", [2**24, 1], [1, 1]), "computed in float32"),
        ("openvino", pair("add", "float32", [1], [], constant=True), "an empty constant"),
    ],
)
def test_a_real_one_is_named(checker, one, words):
    require_its_bugs(checker)
    [verdict] = checker.check([one])
    assert verdict.failed and words in verdict.defect, verdict


@pytest.mark.parametrize(
    ("result", "kind", "is_defect"),
    [([144, 3], "agree", False), ([255, 3], "value", True), ([255, 4], "value", False)],
)
def test_it_explains_only_what_it_would_cause(result, kind, is_defect):
    trial = Trial(oracle_from("openvino"), pair("add", "uint8", [200, 1], [200, 2]))
    run = [("uint8", (2,), bytes(values)) for values in ([200, 1], [200, 2], result)]
    verdict = trial.judge([run])
    assert (verdict.kind, bool(verdict.defect)) == (kind, is_defect)


@pytest.mark.parametrize(("result", "is_defect"), [([-(2**30), -1], True), ([-(2**30), 77], False)])
def test_a_long_integer_excuses_only_what_depends_on_it(result, is_defect):
    given = [2**30 + 1, 1]
    trial = Trial(oracle_from("openvino"), one_node("neg", tensor("x", "int32", [2], given)))
    verdict = trial.judge([[("int32", (2,), INT32.pack(values)) for values in (given, result)]])
    assert (verdict.kind, bool(verdict.defect)) == ("value", is_defect)
