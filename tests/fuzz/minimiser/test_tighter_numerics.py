"""Cases that have a meaning under their library's numerics, and none under the default ones."""

import json

import pytest
from driving import case, data, node, shapefuzz, tensor

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.graph.transform import specialise, without_writes
from shapefuzz.fuzz.minimiser.search import minimise

# The mean is +inf only if the sign of the zero is known. ONNX Runtime infers the wrong shape.
BY_A_ZERO = data(
    [
        tensor("x0", "float32", [3, 2, 7], fill={"cycle": [-0.8144678, 1.4042212, 0.53326863]}),
        tensor("x1", "float32", [], [0.0], constant=True),
        tensor("x2", "int64", ["n0", 2]),
        tensor("x3", "int64", [1, 1], [-2]),
        tensor("x4", "int64", [1, 33], constant=True),
    ],
    [
        node("y0", "div", "x0", "x1"),
        node("y1", "mul", "y0", "x0", spelling="operator"),
        node("y2", "mean", "y1", spelling="fed"),
        node("y3", "nonzero", "y2"),
        node("y4", "concat", "x2", "x3", "y3", "x4", axis=-1),
    ],
    dims={"n0": "*"},
    bindings=[{"n0": 1}],
)


def test_a_failure_that_needs_the_sign_of_a_zero_is_minimised(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps(BY_A_ZERO))
    shapefuzz(tmp_path, "minimise case.json --oracle onnxruntime", status=1)
    [saved] = (tmp_path / ".shapefuzz").rglob("case.json")
    assert len(json.loads(saved.read_text())["nodes"]) < 5


def test_a_case_that_needs_each_op_to_round_is_rewritten_and_shrunk():
    inputs = [tensor("x", "float32", [2], [1, 2]), tensor("tiny", "float32", [2], [1e-9, 1e-9])]
    nodes = [node("a", "add", "x", "tiny"), node("b", "sub", "a", "x"), node("y", "nonzero", "b")]
    rounded = case(inputs, nodes)
    assert specialise(rounded, {}).nodes == rounded.nodes
    assert len(minimise(rounded, lambda c: any(n.op == "nonzero" for n in c.nodes)).nodes) == 1
    write = node("w", "neg", "x", memory="in_place", into="x")
    assert not without_writes(case(inputs, [*nodes, write], outputs=["y"])).writes


def test_a_case_that_no_library_decides_is_still_refused():
    nodes = [node("a", "exp", "x"), node("b", "sub", "a", "a"), node("y", "nonzero", "b")]
    with pytest.raises(CaseError, match=r"nonzero\.C1"):
        case([tensor("x", "float32", [2])], nodes)
