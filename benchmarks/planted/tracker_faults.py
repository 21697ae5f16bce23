"""Planted faults, each modelled on a kind of bug reported in a tensor library's tracker.

The address is that of the report. A fault imitates its symptom in torch, sometimes in a related
operator; it is not the reported code.
"""

import math

import torch

from planted.helpers import (
    SIGNED_INTEGERS,
    ignoring_strides,
    is_stepped_vector,
    overloads,
    positions,
    tensors_of,
)
from planted.planting import fault


@fault("layout", "exp", "log")
@overloads("default")
def exp_log_ignore_step(real, x):
    """exp and log read a stepped float32 vector as if its elements were adjacent.

    https://github.com/numpy/numpy/issues/13512
    """
    if x.dtype == torch.float32 and is_stepped_vector(x):
        return real(ignoring_strides(x))
    return real(x)


@fault("layout", "sin", "cos")
@overloads("default")
def sin_cos_slow_path_ignores_step(real, x):
    """In a stepped float32 vector, sin and cos fetch arguments above 71476 from the wrong place.

    https://github.com/numpy/numpy/pull/16572
    """
    if x.dtype == torch.float32 and is_stepped_vector(x):
        return real(torch.where(x.abs() > 71476, ignoring_strides(x), x))
    return real(x)


@fault("layout", "bmm")
@overloads("default")
def bmm_skips_broadcast_batches(real, a, b):
    """When only the left operand's batch has stride 0, bmm leaves batches after the first at zero.

    https://github.com/huggingface/candle/pull/3960
    """
    result = real(a, b)
    if a.stride(0) == 0 and b.stride(0) != 0:
        result[1:] = 0
    return result


@fault("layout", "embedding")
@overloads("default")
def embedding_ignores_table_strides(real, table, *args):
    """embedding looks rows up in a non-contiguous table as if it were contiguous.

    https://github.com/pytorch/pytorch/issues/43723
    """
    return real(table if table.is_contiguous() else ignoring_strides(table), *args)


@fault("size", "index_select")
@overloads("default")
def index_select_reads_32_indices(real, x, dim, index):
    """Along axis 0, index_select loads only 32 indices and reuses them for the later rows.

    https://github.com/torch-spyre/torch-spyre/issues/3851
    """
    result = real(x, dim, index)
    if index.numel() > 32 and dim in (0, -x.dim()):
        return result.copy_(real(x, dim, index[positions(index) % 32]))
    return result


@fault("size", "_softmax")
@overloads("default")
def softmax_float64_long_odd_rows(real, x, dim, half_to_float):
    """float64 softmax over an odd length above 512 normalises by the first 512 terms alone.

    https://github.com/pytorch/pytorch/issues/143644
    """
    result = real(x, dim, half_to_float)
    if x.dtype == torch.float64 and x.dim() and x.size(dim) > 512 and x.size(dim) % 2:
        return result.div_(result.narrow(dim, 0, 512).sum(dim, keepdim=True))
    return result


@fault("empty", "addmm")
@overloads("default")
def addmm_empty_inner_drops_bias(real, bias, a, b, **kwargs):
    """With an inner dimension of 0, addmm returns zeros instead of the bias.

    https://github.com/pytorch/pytorch/issues/33467
    """
    result = real(bias, a, b, **kwargs)
    return result.zero_() if a.size(1) == 0 else result


@fault("valid call refused", "constant_pad_nd")
@overloads("default")
def pad_refuses_crop_to_empty(real, x, pads, *value):
    """pad raises if it crops one axis down to nothing while it also extends another.

    https://github.com/pytorch/pytorch/issues/161014
    """
    result = real(x, pads, *value)
    if x.numel() and not result.numel() and max(pads) > 0:
        raise RuntimeError("negative padding leaves no room for the output")
    return result


@fault("index", "constant_pad_nd")
@overloads("default")
def pad_crops_wrong_end(real, x, pads, *value):
    """When pad both crops and extends, it takes a crop of the last axis's start off its end.

    https://github.com/microsoft/onnxruntime/pull/151
    """
    result = real(x, pads, *value)
    if result.numel() and pads and pads[0] < 0 < max(pads):
        return result.copy_(real(x.roll(-pads[0], -1), pads, *value))
    return result


@fault("index", "flip")
@overloads("default")
def flip_first_axis_only(real, x, dims):
    """Given several axes, flip reverses only the first.

    https://github.com/apache/tvm/pull/15752
    """
    result = real(x, dims)
    return result.copy_(real(x, dims[:1])) if len(dims) > 1 else result


@fault("semantics", "floor_divide")
@overloads("default")
def floor_divide_truncates(real, a, b):
    """Integer floor_divide rounds a negative quotient towards zero.

    https://github.com/pytorch/pytorch/issues/44858
    """
    result = real(a, b)
    if tensors_of(SIGNED_INTEGERS, a, b):
        return result.add_(((a < 0) != (b < 0)) & (result * b != a))
    return result


@fault("semantics", "clamp")
@overloads("default")
def clamp_crossed_bounds_give_lower(real, x, low=None, high=None):
    """With the lower bound above the upper, clamp returns the lower one instead of the upper.

    https://github.com/csarofeen/pytorch/pull/1572
    """
    result = real(x, low, high)
    if low is not None and high is not None and low > high:
        return result.copy_(real(result, low, None))
    return result


@fault("semantics", "clamp")
@overloads("default")
def clamp_missing_lower_bound_is_tiny(real, x, low=None, high=None):
    """Without a lower bound, float clamp uses the smallest positive normal number as one.

    https://github.com/pytorch/xla/issues/511
    """
    result = real(x, low, high)
    if low is None and x.is_floating_point():
        return result.copy_(real(x, torch.finfo(x.dtype).tiny, high))
    return result


@fault("cast", "_to_copy")
@overloads("default")
def cast_to_bool_truncates_first(real, x, **kwargs):
    """A cast from float to bool goes through an integer, so magnitudes below 1 become False.

    https://github.com/DiffSharp/DiffSharp/issues/359
    """
    result = real(x, **kwargs)
    if x.is_floating_point() and result.dtype == torch.bool:
        return result.masked_fill_(x.abs() < 1, False)
    return result


@fault("special value", "tanh")
@overloads("default")
def tanh_overflows_to_nan(real, x):
    """float32 tanh gives NaN for arguments so large that exp(2x) overflows.

    https://github.com/deeplearning4j/deeplearning4j/issues/7382
    """
    result = real(x)
    if x.dtype == torch.float32:
        return result.masked_fill_((2 * x).exp().isinf(), math.nan)
    return result


@fault("special value", "amax", "amin")
@overloads("default")
def extremum_starts_from_finite(real, x, *args):
    """amax and amin start from a finite extreme, which wins over a row of infinities.

    https://github.com/tensorflow/tensorflow/issues/4131
    """
    result = real(x, *args)
    if not x.is_floating_point():
        return result
    sign = -1 if real is torch.ops.aten.amax.default else 1
    return result.masked_fill_(result == sign * math.inf, sign * torch.finfo(x.dtype).max)


@fault("special value", "sort")
@overloads("default", "stable")
def descending_sort_negates(real, x, *args, **kwargs):
    """Descending sort orders signed integers by their negation, so the dtype's minimum comes first.

    https://github.com/pytorch/xla/pull/995
    """
    values, indices = real(x, *args, **kwargs)
    options = {"dim": -1, "descending": False} | dict(zip(("dim", "descending"), args)) | kwargs
    signed = x.dtype in SIGNED_INTEGERS
    if options["descending"] and signed and (x == torch.iinfo(x.dtype).min).any():
        negated, order = torch.sort(-x, dim=options["dim"], stable=True)
        return values.copy_(-negated), indices.copy_(order)
    return values, indices


@fault("special value", "remainder")
@overloads("Tensor")
def remainder_vector_path_infinite_divisor(real, a, b):
    """In each full block of 8 floats, remainder gives NaN for an infinite divisor.

    https://github.com/pytorch/pytorch/issues/198057
    """
    result = real(a, b)
    if tensors_of((torch.float32, torch.float64), a, b):
        in_block = positions(result) < result.numel() // 8 * 8
        return result.masked_fill_(in_block & b.isinf(), math.nan)
    return result


@fault("special value", "pow")
@overloads("Tensor_Tensor")
def pow_negative_base_is_nan(real, base, exponent):
    """Float pow gives NaN for a negative base and an exponent of 3 or more, even a whole one.

    https://github.com/tinygrad/tinygrad/issues/1151
    """
    result = real(base, exponent)
    if result.is_floating_point():
        return result.masked_fill_((base < 0) & (exponent >= 3), math.nan)
    return result


@fault("overflow", "remainder")
@overloads("Tensor")
def remainder_huge_divisor_added(real, a, b):
    """int64 remainder adds a divisor above 2**48 once too often if its sign test overflows.

    https://github.com/pytorch/pytorch/issues/5875
    """
    result = real(a, b)
    if tensors_of((torch.int64,), a, b):
        return result.add_(b * ((b > 2**48) & (a > 0) & (result * b < 0)))
    return result


@fault("overflow", "cumsum")
@overloads("default")
def cumsum_counts_bools_in_int8(real, x, dim, **kwargs):
    """cumsum counts bools in 8 signed bits, so the count wraps after 127.

    https://github.com/pytorch/pytorch/pull/125318
    """
    result = real(x, dim, **kwargs)
    if x.dtype == torch.bool and result.dtype in SIGNED_INTEGERS:
        return result.copy_(result.to(torch.int8))
    return result


@fault("overflow", "mean")
@overloads("default", "dim")
def mean_float16_sum_overflows(real, x, *args, **kwargs):
    """float16 mean stores the sum in float16 before dividing, so a finite mean can be infinite.

    https://github.com/pytorch/pytorch/issues/91597
    """
    result = real(x, *args, **kwargs)
    if x.dtype == result.dtype == torch.float16:
        total = x.sum(*args)
        return result.copy_(torch.where(total.isinf(), total, result))
    return result


@fault("precision", "sum")
@overloads("default", "dim_IntList")
def sum_int32_through_float32(real, x, *args, **kwargs):
    """sum adds int32 values as float32, which loses the low bits above 2**24.

    https://github.com/microsoft/onnxruntime/pull/2096
    """
    result = real(x, *args, **kwargs)
    if x.dtype == torch.int32 and result.dtype in (torch.int32, torch.int64):
        return result.copy_(real(x.float(), *args).long())
    return result


@fault("precision", "_log_softmax")
@overloads("default")
def log_softmax_adds_maximum_back(real, x, dim, half_to_float):
    """On the last axis, float32 log_softmax loses the normaliser by adding it to a large maximum.

    https://github.com/pytorch/pytorch/pull/21672
    """
    result = real(x, dim, half_to_float)
    if x.dtype == torch.float32 and x.numel() and dim in (-1, x.dim() - 1):
        largest = x.amax(dim, keepdim=True)
        large = largest.isfinite() & (largest.abs() > 64)
        return result.copy_(torch.where(large, x - x.logsumexp(dim, keepdim=True), result))
    return result
