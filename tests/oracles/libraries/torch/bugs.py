"""Eager torch's bugs. The compilers share its translation, and have their own tests."""

from math import inf

from known_bugs import Bug, Library
from steps import has_nan, is_empty, least, magnitude, ranges
from window_conditions import (
    has_strided_indices,
    moves_an_axis_that_keeps_its_size,
    overhangs,
    samples_beyond,
)

from shapefuzz.engine.graph.case import DENSE

BUGS = (
    Bug(
        "embedding_bag's max drops a NaN that is not first",
        "torch-embedding_bag-0ca10879",
        ops="embedding_bag",
        kinds="value",
        when=lambda s: s.attrs["mode"] == "max" and has_nan(s.operands[2]),
    ),
    Bug(
        "amax and amin share the gradient with an equal old value that is left out",
        "torch-scatter-d7d67567",
        ops="scatter index_reduce",
        kinds="value",
        wording="grad",
        when=lambda s: (
            s.attrs["reduce"] in ("max", "min")
            and not s.attrs["include_self"]
            and not set(ranges(s.x)).isdisjoint(ranges(s.operands[2]))
        ),
    ),
    Bug(
        "index_reduce's prod of 16-bit floats loses an operand when a slice is one element",
        "torch-index_reduce-4e95d88c",
        ops="index_reduce",
        kinds="error",
        wording="iter.ninputs",
        when=lambda s: s.x.dtype.is_half and s.x.elements.count == s.x.shape[s.attrs["axis"]],
    ),
    Bug(
        "clamp's gradient fails where one tensor bound broadcasts further than the other",
        "torch-eebcd0d0",
        ops="clamp_between",
        kinds="error",
        when=lambda s: s.case.gradients and len({x.shape for x in s.operands}) > 1,
        wording="doesn't match the broadcast shape",
    ),
    Bug(
        "floor_divide of 16-bit floats rounds each step, so that bfloat16 3 // -0.025 is -121",
        "torch-floor_divide-e96088c4",
        ops="floor_divide",
        kinds="value",
        when=lambda s: s.y.dtype.is_half and magnitude(s.y) >= 2 ** (s.y.dtype.precision - 3),
    ),
    Bug(
        "celu's gradient in float64 rounds alpha to float32",
        "torch-celu-5ff2651c",
        ops="celu",
        kinds="value",
        when=lambda s: s.dtype == "float64" and s.attrs["alpha"] % 0.125,
        wording="^grad",
    ),
    Bug(
        "hardsigmoid's gradient in float64 has the float32 that is nearest to 1/6",
        "torch-hardsigmoid-6e338c55",
        ops="hardsigmoid hardswish",
        kinds="value",
        when=lambda s: (
            s.dtype == "float64" and (s.op == "hardsigmoid" or s.node.spelling == "gated")
        ),
        wording="^grad",
    ),
    Bug(
        "gelu through oneDNN is NaN at infinity, and infinite in the top binade",
        "torch-gelu-a40cd2eb",
        ops="gelu",
        kinds="value",
        when=lambda s: magnitude(s.x) > 1.7e38,
        wording="is (inf|nan)",
        by_processor=True,
    ),
    Bug(
        "hardswish multiplies by 6 before it divides, and so overflows",
        "torch-hardswish-cdb725df",
        ops="hardswish",
        kinds="value",
        when=lambda s: magnitude(s.x) > 5e37,
        wording="is inf",
    ),
    Bug(
        "atan2's gradient squares each operand in its own dtype, before it is promoted",
        "torch-atan2-21fb0f73",
        ops="atan2",
        kinds="value",
        when=lambda s: s.owner.promotion,
        wording="^grad",
    ),
    Bug(
        "batch_norm's gradient misreads a channels-last cotangent with axes of size 1",
        "torch-batch_norm-channels-last-cotangent",
        ops="batch_norm batch_norm_training instance_norm",
        kinds="value",
        when=lambda s: 1 in s.x.shape and any(x.layout.order for x in s.case.inputs),
        wording="^grad",
    ),
    Bug(
        "batch_norm's gradient reads a strided weight as if it were dense",
        "torch-batch_norm-strided-weight",
        ops="batch_norm batch_norm_training",
        kinds="value",
        when=lambda s: any(len(x.shape) == 1 and x.layout != DENSE for x in s.case.inputs),
        wording="^grad",
    ),
    Bug(
        "instance_norm of an empty batch, and batch_norm of no channels, index an empty weight",
        "torch-batch_norm-of-no-channels",
        ops="batch_norm batch_norm_training instance_norm",
        kinds="error",
        when=lambda s: 0 in s.x.shape[:2],
        wording="index 0 out of range",
    ),
    Bug(
        "The gradient of group_norm's weight is NaN for an empty image",
        "torch-group_norm-empty-gradient",
        ops="group_norm",
        kinds="value",
        when=lambda s: is_empty(s.x),
        wording="^grad",
    ),
    Bug(
        "The gradient of pdist of no rows kills the process",
        "torch-pdist-gradient-of-no-rows",
        ops="pdist",
        kinds="crash",
        when=lambda s: s.case.gradients and is_empty(s.x),
    ),
    Bug(
        "cdist of order inf drops a NaN",
        "torch-cdist-drops-nan",
        ops="cdist",
        kinds="value",
        when=lambda s: s.attrs["order"] == inf and has_nan(s.y),
        wording="expected nan",
    ),
    Bug(
        "local_response_norm takes a view of an image whose axes are permuted",
        "torch-local_response_norm-permuted",
        ops="local_response_norm",
        kinds="error",
        when=lambda s: len(s.x.shape) > 4,
        wording="view size is not compatible",
    ),
    Bug(
        "nll_loss's gradient fails on images whose axes are permuted",
        "torch-nll_loss-permuted-gradient",
        ops="nll_loss",
        kinds="error",
        when=lambda s: s.case.gradients and len(s.x.shape) == 4,
        wording="grad_input must be contiguous",
    ),
    Bug(
        "einsum widens one integer operand when it sums it, and then refuses the pair",
        "torch-einsum-widened-operand",
        ops="einsum",
        kinds="error",
        when=lambda s: not s.x.dtype.is_float,
        wording="expected scalar type|the same dtype",
    ),
    Bug(
        "scaled_dot_product_attention fails on a mask of rank 0 or 1 beside operands of rank 4",
        "torch-attention-mask-of-low-rank",
        ops="attention",
        kinds="error",
        when=lambda s: len(s.x.shape) == 4 and len(s.operands[-1].shape) < 2,
        wording="Dimension",
    ),
    Bug(
        "fake_quantize_per_channel_affine casts the quotient to int64 before it clamps",
        "torch-fake_quantize-d2c4b4b9",
        ops="fake_quantize",
        kinds="value",
        when=lambda s: (
            s.attrs["axis"] is not None and magnitude(s.x) >= 2**62 * least(s.operands[1])
        ),
    ),
    Bug(
        "fake_quantize_per_channel_affine takes the least of no zero points",
        "torch-fake_quantize-0491fd53",
        ops="fake_quantize",
        kinds="error",
        when=lambda s: is_empty(s.operands[1]),
    ),
    Bug(
        "pow's gradient fails an assertion on a bool scalar",
        "torch-96ee8ff9",
        ops="pow",
        kinds="error",
        when=lambda s: isinstance(dict(s.owner.scalars).get(0), bool),
        wording="unknown ivalue tag",
    ),
    Bug(
        "pow's gradient subtracts 1 from an exponent that is not yet promoted",
        "torch-pow-3f7e8f2e",
        ops="pow",
        kinds="value",
        when=lambda s: (
            s.case.gradients
            and s.owner.promotion
            and s.node.args[1] not in s.owner.args
            and not s.owner.scalars
        ),
        wording="^grad",
    ),
    Bug(
        "group_norm has no gradient with a bias and no weight",
        "torch-f18a276d",
        ops="group_norm",
        kinds="error",
        when=lambda s: s.attrs["bias_only"],
        wording="does not have a device",
    ),
    Bug(
        "Logical ops narrow an operand of rank 0 before they take its truth",
        "torch-logical_and-f1184b35",
        ops="logical_and logical_or logical_xor",
        kinds="value",
        when=lambda s: s.owner.promotion and [x.shape for x in s.operands].count(()) == 1,
    ),
    Bug(
        "A bfloat16 convolution in oneDNN multiplies the element after a window by 0",
        "torch-conv-bfloat16-reads-past-window",
        ops="conv conv_transpose",
        kinds="value",
        when=lambda s: s.dtype == "bfloat16" and (has_nan(s.x) or magnitude(s.x) == inf),
        by_processor=True,
    ),
    Bug(
        "lp_pool scales up a window that ceil_mode cuts short",
        "torch-lp_pool-ceil",
        ops="lp_pool",
        kinds="value",
        when=overhangs,
    ),
    Bug(
        "The backward op of adaptive_max_pool3d reads its indices as if contiguous",
        "torch-adaptive_max_pool3d-backward-strided-indices",
        ops="adaptive_max_pool_backward",
        kinds="value crash",
        when=lambda s: len(s.x.shape) == 5 and has_strided_indices(s),
    ),
    Bug(
        "The gradient of adaptive max pooling's backward op fails on strided indices",
        "torch-adaptive_max_pool-double-backward-strided-indices",
        ops="adaptive_max_pool_backward",
        kinds="error",
        when=has_strided_indices,
        wording="view size is not compatible",
    ),
    Bug(
        "A bicubic grid_sample in bfloat16 reads the image for a point 2^31 outside it",
        "torch-grid_sample-far-outside",
        ops="grid_sample",
        kinds="value",
        when=lambda s: (
            (s.dtype, s.attrs["mode"]) == ("bfloat16", "cubic") and samples_beyond(31)(s)
        ),
    ),
    Bug(
        "pixel_unshuffle returns an empty tensor in its old shape",
        "torch-pixel_unshuffle-of-nothing",
        ops="space_to_depth depth_to_space",
        kinds="shape error",
        when=lambda s: is_empty(s.x) and (s.op == "space_to_depth" or s.case.gradients),
    ),
    Bug(
        "An antialiased interpolate to a width of 1 repeats its first row",
        "torch-resize-antialias-one-column",
        ops="resize",
        kinds="value",
        when=lambda s: s.attrs["antialias"] and s.y.shape[-1] == 1,
    ),
    Bug(
        "interpolate ignores the scale_factor of an axis that keeps its size",
        "torch-resize-same-size",
        ops="resize",
        kinds="value",
        when=moves_an_axis_that_keeps_its_size,
    ),
)

LIBRARY = Library(BUGS, specs=("torch",))
