"""Each planted second bug has a witness: a small call whose outcome it changes.

Whoever works on how known bugs are recognised should measure before reading them.
"""

from math import inf

import numpy as np
import pytest
import torch
from fault_witnesses import gradient, ramp
from planted.plants import LIBRARIES, planted, second_bugs
from torch.nn import functional as F

from shapefuzz.oracles.libraries.onnxruntime.runtime import load
from shapefuzz.oracles.onnx.runtime import make_model, node


def floats(*shape):
    return ramp(*shape).numpy()


def inferred(nodes, x, rank=None, **constants):
    """The output `y` of a float32 model with the input `x`."""
    outputs = {"y": ("float32", [None] * (x.ndim if rank is None else rank))}
    model = make_model(nodes, {"x": ("float32", x.shape)}, outputs, constants, opset=20)
    return load(model, "CPUExecutionProvider", "ORT_ENABLE_ALL").run(None, {"x": x})[0]


def resized(x, size, **attributes):
    resize = node("Resize", ["x", "", "", "size"], "y", **attributes)
    return inferred([resize], x, size=np.array(size))


WITNESSES = {
    "interpolate_with_a_kept_axis_is_nearest": lambda: F.interpolate(
        ramp(1, 1, 2, 2), size=[2, 3], mode="bilinear"
    ),
    "lp_pool_ceil_mode_skips_last_element": lambda: F.lp_pool1d(ramp(1, 1, 4), 2, 2, 2, True),
    "cdist_of_order_inf_stops_one_short": lambda: torch.cdist(ramp(1, 2), -ramp(1, 2), p=inf),
    "hardswish_float64_gradient_is_never_negative": lambda: gradient(
        F.hardswish, -ramp(2, dtype=torch.float64)
    ),
    "batch_norm_weight_gradient_has_unbiased_variance": lambda: gradient(
        lambda weight: F.batch_norm(ramp(2, 2, 1, 2), None, None, weight, training=True), ramp(2)
    ),
    "attention_refuses_mask_that_broadcasts": lambda: F.scaled_dot_product_attention(
        ramp(2, 2), ramp(2, 2), ramp(2, 2), attn_mask=ramp(1, 2)
    ),
    "pow_float64_gradient_has_float32_digits": lambda: gradient(
        lambda x: x**0.3, ramp(2, dtype=torch.float64)
    ),
    "pdist_gradient_of_one_column_crashes": lambda: gradient(F.pdist, ramp(3, 1)),
    "triangle_of_strided_batch_is_off_by_one": lambda: torch.tril(ramp(2, 2, 2).transpose(1, 2)),
    "floor_divide_truncates_in_the_tail": lambda: torch.floor_divide(-ramp(9), 2),
    "resize_nearest_rounds_ties_the_other_way": lambda: resized(floats(4), [2]),
    "resize_ignores_align_corners_if_it_shrinks": lambda: resized(
        floats(1, 4), [1, 2], mode="linear", coordinate_transformation_mode="align_corners"
    ),
    "max_pool_ignores_ceil_mode_beside_pads": lambda: inferred(
        [node("MaxPool", ["x"], "y", kernel_shape=[3], strides=[2], pads=[1, 1], ceil_mode=1)],
        floats(1, 1, 4),
    ),
    "where_leaks_infinity_of_other_operand": lambda: inferred(
        [node("Where", ["mask", "x", "low"], "y")],
        floats(2),
        mask=np.array([True, False]),
        low=np.array(-inf, "float32"),
    ),
    "softplus_is_linear_too_early": lambda: inferred([node("Softplus", ["x"], "y")], floats(7)),
    "einsum_of_diagonal_crashes": lambda: inferred(
        [node("Einsum", ["x"], "y", equation="ii->i")], floats(2, 2), rank=1
    ),
    "conv_transpose_refuses_greatest_output_padding": lambda: inferred(
        [node("ConvTranspose", ["x", "w"], "y", strides=[2], output_padding=[1])],
        floats(1, 1, 2),
        w=floats(1, 1, 2),
    ),
    "grid_sample_nearest_reads_border_for_zeros": lambda: inferred(
        [node("GridSample", ["x", "grid"], "y", mode="nearest", padding_mode="zeros")],
        floats(1, 1, 2, 2),
        grid=floats(1, 1, 1, 2),
    ),
    "fused_matmul_ignores_transpose_of_square": lambda: inferred(
        [node("Transpose", ["x"], "t", perm=[0, 2, 1]), node("MatMul", ["t", "x"], "y")],
        floats(2, 2, 2),
    ),
    "fused_clip_takes_minimum_of_relu": lambda: inferred(
        [node("Relu", ["x"], "r"), node("Clip", ["r", "least"], "y")],
        floats(3),
        least=np.array(2, "float32"),
    ),
}
BUGS = [(library, name) for library in LIBRARIES for name in second_bugs(library)]


class Crashed(Exception):
    pass


def raise_crashed():
    raise Crashed


@pytest.mark.parametrize(("library", "name"), BUGS, ids=range(len(BUGS)))
def test_second_bug_changes_its_witness(library, name, monkeypatch):
    monkeypatch.setattr(f"planted.second_{library}.crash", raise_crashed)
    kind, expected = second_bugs(library)[name].kind, WITNESSES[name]()
    with planted(library, name):
        if kind in ("error", "crash"):
            with pytest.raises(Exception, match=r"out of range|too large|^$") as raised:
                WITNESSES[name]()
            assert (raised.type is Crashed) == (kind == "crash")
            return
        actual = WITNESSES[name]()
    assert (actual.shape != expected.shape) == (kind == "shape")
    assert str(actual.tolist()) != str(expected.tolist())


def test_each_library_has_ten_and_each_has_a_witness():
    assert [len(second_bugs(library)) for library in LIBRARIES] == [10, 10]
    assert {name for _, name in BUGS} == set(WITNESSES)
