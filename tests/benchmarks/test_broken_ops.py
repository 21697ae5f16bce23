"""An op or pass that is broken outright fails the night, even if it has a shipped bug."""

import broken_ops
import numpy as np
import pytest
import torch
from fault_witnesses import gradient, ramp
from planted import plants
from planted.plants import planted
from torch.nn import functional as F

from shapefuzz.oracles.libraries.onnxruntime.runtime import load
from shapefuzz.oracles.onnx.runtime import make_model, node


@pytest.mark.slow
def test_a_tenth_of_the_breakages_are_caught():
    chosen = broken_ops.tenth(broken_ops.breakages(broken_ops.shipped_targets()), seed=1)
    outcomes = list(broken_ops.outcomes(chosen, seed=1))
    assert len(outcomes) == len(chosen) > 0
    assert [outcome for outcome in outcomes if outcome.verdict != broken_ops.CAUGHT] == []


def test_a_pass_outranks_the_ops_of_a_scope():
    assert broken_ops.target_of({"scope": {"ops": ["Mul"], "passes": ["A:B", "C"]}}) == "A:B"
    assert broken_ops.target_of({"scope": {"ops": ["Mul", "Div"]}}) == "Mul"
    assert broken_ops.target_of({"scope": {"beside": ["Range"]}}) == "Range"
    assert broken_ops.target_of({"scope": {}}) is None


@pytest.mark.parametrize(
    ("target", "call"),
    [
        ("aten.pow", lambda: ramp(2) ** 2),
        ("aten.pow", lambda: 2 ** ramp(2)),
        ("aten.pow", lambda: ramp(2).pow_(2)),
        ("aten.floor_divide", lambda: ramp(2) // 2),
        ("aten.tril", lambda: torch.tril(ramp(2, 2), out=torch.empty(2, 2))),
        ("aten.hardswish", lambda: F.hardswish(ramp(2), inplace=True)),
        ("aten.max_pool2d", lambda: F.max_pool2d(ramp(1, 2, 2), 1, return_indices=True)[1]),
        ("aten._int_mm", lambda: torch._int_mm(*[ramp(2, 2, dtype=torch.int8)] * 2)),
        ("aten.elu", lambda: torch.ops.aten.elu(ramp(2))),
        ("F.lp_pool1d", lambda: F.lp_pool1d(ramp(1, 1, 2), 2, 2)),
    ],
)
def test_a_function_of_torch_is_broken_in_each_spelling(target, call):
    with planted("torch", f"values:{target}"):
        actual = call()
    assert torch.equal(actual, 2 * call() + 1)


def test_gradients_flow_through_a_broken_op():
    with planted("torch", "values:aten.tril"):
        assert gradient(torch.tril, ramp(2, 2)).tolist() == [[2, 0], [6, 8]]


def clipped(optimiser="ORT_ENABLE_ALL", without=(), first="Relu"):
    nodes = [node(first, ["x"], "r"), node("Clip", ["r", "least"], "y")]
    vector, least = ("float32", [1]), np.array(1, "float32")
    model = make_model(nodes, {"x": vector}, {"y": vector}, {"least": least}, opset=18)
    session = load(model, "CPUExecutionProvider", optimiser, without)
    return session.run(None, {"x": np.array([3], "float32")})[0].item()


@pytest.mark.parametrize("optimiser", ["ORT_DISABLE_ALL", "ORT_ENABLE_ALL"])
def test_a_node_is_broken_even_if_it_is_fused_away(optimiser):
    with planted("onnxruntime", "values:Relu"):
        assert clipped(optimiser) == 7
    with planted("onnxruntime", "error:Relu"), pytest.raises(Exception, match="planted"):
        clipped(optimiser)


@pytest.mark.parametrize("target", ["FuseReluClip", "DivMulFusion:FuseReluClip"])
def test_a_pass_is_broken_only_where_it_changes_the_graph(target, tmp_path, monkeypatch):
    monkeypatch.setattr(plants, "mark", tmp_path / "fired")
    with planted("onnxruntime", f"values:{target}"):
        assert clipped(first="Abs") == 3
        assert clipped("ORT_DISABLE_ALL") == 3
        assert clipped(without=["FuseReluClip"]) == 3
        assert not plants.mark.exists()
        assert clipped() == 7
        assert plants.mark.exists()
