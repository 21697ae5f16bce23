"""Planted second bugs, each in an op or pass of ONNX Runtime that has a shipped one.

They were written without sight of how known bugs are recognised. Whoever works on that should
measure before reading them.
"""

from functools import partial

import numpy as np
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from planted.hooks_onnxruntime import in_kernel, kernel_failure, replacing
from planted.plants import crash
from planted.second import SecondBug

BUGS = {}


def bug(kind, op_type, ops, passes=None, cases=100):
    """Registers `replacement(step, outputs)` for the nodes of a type, in every model or in those
    that `passes` changed. The ops are given as words.
    """

    def register(replacement):
        planted = partial(replacing, in_kernel(op_type, replacement), passes)
        families, max_ops = (("rewrite",), 3) if passes else (("edge", "dynamic"), 2)
        night = tuple(ops.split()), families, max_ops, cases
        BUGS[replacement.__name__] = SecondBug(planted, kind, *night)
        return replacement

    return register


def producer(step, place, op_type):
    """The node that made an operand, if it is of this type."""
    makers = [node for node in step.model.graph.node if step.node.input[place] in node.output]
    return makers[0] if makers and makers[0].op_type == op_type else None


@bug("value", "Resize", "resize", cases=150)
def resize_nearest_rounds_ties_the_other_way(step, outputs):
    attributes = {"mode": "nearest", "nearest_mode": "round_prefer_floor"} | step.attributes
    ties = {"round_prefer_floor": "round_prefer_ceil", "round_prefer_ceil": "round_prefer_floor"}
    if attributes["mode"] != "nearest" or attributes["nearest_mode"] not in ties:
        return None
    return step.run(nearest_mode=ties[attributes["nearest_mode"]])


@bug("value", "Resize", "resize", cases=150)
def resize_ignores_align_corners_if_it_shrinks(step, outputs):
    """The shipped bug has wrong coordinates too, on an axis that keeps its size."""
    is_aligned = step.attributes.get("coordinate_transformation_mode") == "align_corners"
    shrinks = any(after < before for before, after in zip(step.inputs[0].shape, outputs[0].shape))
    return step.run(coordinate_transformation_mode="half_pixel") if is_aligned and shrinks else None


@bug("shape", "MaxPool", "max_pool")
def max_pool_ignores_ceil_mode_beside_pads(step, outputs):
    """The shipped bugs give wrong sizes under ceil_mode too, but with auto_pad."""
    attributes = step.attributes
    if not (attributes.get("ceil_mode") and any(attributes.get("pads", ()))):
        return None
    return step.run(ceil_mode=0)


@bug("value", "Where", "where", cases=200)
def where_leaks_infinity_of_other_operand(step, outputs):
    """It blends by multiplying. The shipped bug, which loses a -0.0, blends by adding."""
    (condition, first, second), [y] = step.inputs, outputs
    if y.dtype.kind != "f":
        return None
    is_finite = np.isfinite(np.where(condition, second, first))
    return [np.where(is_finite, y, np.full_like(y, np.nan))]


@bug("value", "Softplus", "softplus")
def softplus_is_linear_too_early(step, outputs):
    """The shipped bug is at large operands too, but of other dtypes."""
    [x], [y] = step.inputs, outputs
    return [np.where(x > 6, x, y)] if x.dtype == np.float32 else None


@bug("crash", "Einsum", "einsum")
def einsum_of_diagonal_crashes(step, outputs):
    """The shipped crash needs an empty axis."""
    terms = step.attributes["equation"].partition("->")[0].replace(".", "").split(",")
    has_diagonal = any(len(set(term)) < len(term) for term in terms)
    if has_diagonal and all(x.size for x in step.inputs):
        crash()


@bug("error", "ConvTranspose", "conv_transpose")
def conv_transpose_refuses_greatest_output_padding(step, outputs):
    """The check of the shipped bug, which needs a dilation, is here off by one."""
    attributes = step.attributes
    pairs = zip(attributes.get("output_padding", ()), attributes.get("strides", ()))
    for (padding, stride), size in zip(pairs, step.inputs[0].shape[2:]):
        if 0 < padding == stride - 1:
            message = (
                "Computed output shape is inconsistent with input spatial dimensions. "
                f"output_padding ({padding}) may be too large for stride ({stride}). "
                f"Expected input size {size + 1} but got {size}."
            )
            text = kernel_failure("ConvTranspose", message)
            raise InvalidArgument(f"[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : {text}")


@bug("value", "GridSample", "grid_sample")
def grid_sample_nearest_reads_border_for_zeros(step, outputs):
    """The shipped bug reads the border too, but only for a point that is very far outside."""
    attributes = step.attributes
    if (attributes["mode"], attributes["padding_mode"]) != ("nearest", "zeros"):
        return None
    return step.run(padding_mode="border")


@bug("value", "MatMul", "transpose matmul", "MatmulTransposeFusion", cases=200)
def fused_matmul_ignores_transpose_of_square(step, outputs):
    """The shipped bug ignores the transpose too, but beside a vector."""
    operands = list(step.inputs)
    if min(x.ndim for x in operands) < 2:
        return None
    for place, x in enumerate(operands):
        if producer(step, place, "Transpose") and x.shape[-1] == x.shape[-2]:
            operands[place] = x.swapaxes(-1, -2)
    return step._replace(inputs=operands).run()


@bug("value", "Clip", "relu clamp", "FuseReluClip", cases=200)
def fused_clip_takes_minimum_of_relu(step, outputs):
    """Where its own is greater."""
    x, least, *most = step.inputs
    if not producer(step, 0, "Relu") or least is None or not least > 0:
        return None
    return step._replace(inputs=[x, np.zeros_like(least), *most]).run()
