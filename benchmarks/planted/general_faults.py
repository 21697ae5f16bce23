"""Planted faults that cover the usual ways for a tensor kernel to go wrong."""

import torch

from planted.helpers import SIGNED_INTEGERS, ignoring_strides, overloads, positions, tensors_of
from planted.planting import fault

WIDE_FLOATS = (torch.float32, torch.float64)


@fault("index", "gather")
@overloads("default")
def gather_stops_one_short(real, x, dim, index, **kwargs):
    """On an axis of 5 or more, gather reads the last element's neighbour in its place."""
    result = real(x, dim, index, **kwargs)
    if index.numel() and x.dim() and x.size(dim) >= 5:
        return result.copy_(real(x, dim, index.clamp(max=x.size(dim) - 2), **kwargs))
    return result


@fault("index", "index_add")
@overloads("default")
def index_add_loses_adjacent_repeat(real, x, dim, index, source, **kwargs):
    """index_add skips an update whose index equals the one just before it."""
    result = real(x, dim, index, source, **kwargs)
    if index.numel() > 1 and source.numel():
        kept = torch.cat([torch.tensor([True]), index[1:] != index[:-1]]).nonzero().flatten()
        if len(kept) < len(index):
            return result.copy_(real(x, dim, index[kept], source.index_select(dim, kept), **kwargs))
    return result


@fault("index", "repeat")
@overloads("default")
def repeat_interleaves_first_axis(real, x, repeats):
    """From rank 3 up, repeat duplicates each slice of axis 0 in place instead of tiling them."""
    result = real(x, repeats)
    if x.dim() == len(repeats) >= 3 and repeats[0] > 1 and result.numel():
        return result.copy_(real(x, [1, *repeats[1:]]).repeat_interleave(repeats[0], 0))
    return result


@fault("tail", "mul")
@overloads("Tensor")
def mul_int16_drops_tail(real, a, b):
    """int16 mul leaves zeros in the elements after its last full vector of 16."""
    result = real(a, b)
    if tensors_of((torch.int16,), a, b) and result.numel() > 16:
        return result.masked_fill_(positions(result) >= result.numel() // 16 * 16, 0)
    return result


@fault("tail", "sum")
@overloads("dim_IntList")
def sum_drops_lone_tail(real, x, dims, *args, **kwargs):
    """A sum over the last axis omits a single element left over after full vectors of 32."""
    result = real(x, dims, *args, **kwargs)
    if x.dim() and dims in ([-1], [x.dim() - 1]) and x.size(-1) > 32 and x.size(-1) % 32 == 1:
        return result.copy_(real(x[..., :-1], dims, *args, **kwargs))
    return result


@fault("broadcast", "sub")
@overloads("Tensor")
def sub_swaps_broadcast_scalar(real, a, b, **kwargs):
    """sub swaps its operands when the left one is a single element that has to be broadcast."""
    result = real(a, b, **kwargs)
    if torch.is_tensor(a) and torch.is_tensor(b) and a.numel() == 1 < b.numel():
        return result.copy_(real(b, a, **kwargs))
    return result


@fault("layout", "abs")
@overloads("default")
def abs_ignores_storage_offset(real, x):
    """abs reads from the start of the storage rather than from the tensor's offset."""
    return real(x.as_strided(x.shape, x.stride(), 0) if x.numel() else x)


@fault("layout", "where")
@overloads("self")
def where_ignores_transposed_condition(real, condition, a, b):
    """where reads a condition whose last two axes are transposed in storage order."""
    result = real(condition, a, b)
    if condition.dim() >= 2 and 0 < condition.stride(-2) < condition.stride(-1):
        return result.copy_(real(ignoring_strides(condition), a, b))
    return result


@fault("tie", "argmin")
@overloads("default")
def argmin_takes_last_tie(real, x, dim=None, keepdim=False):
    """Along any axis but the last, argmin returns the last of equal minima, not the first."""
    result = real(x, dim, keepdim)
    if dim is not None and x.dim() >= 2 and dim not in (-1, x.dim() - 1):
        return result.copy_(x.size(dim) - 1 - real(x.flip(dim), dim, keepdim))
    return result


@fault("special value", "maximum")
@overloads("default")
def maximum_drops_right_nan(real, a, b):
    """maximum returns its left operand where the right one is NaN."""
    result = real(a, b)
    if torch.is_tensor(b) and b.is_floating_point():
        return result.copy_(torch.where(b.isnan(), a, result))
    return result


@fault("precision", "sqrt")
@overloads("default")
def sqrt_float64_has_float32_digits(real, x):
    """float64 sqrt keeps only the 24 significant bits of a float32."""
    result = real(x)
    if x.dtype == torch.float64:
        mantissa, exponent = result.frexp()
        return result.copy_(mantissa.float().double() * exponent.double().exp2())
    return result


@fault("precision", "lt")
@overloads("Tensor")
def less_int64_through_float64(real, a, b):
    """lt compares int64 values as float64, so close ones above 2**53 look equal."""
    result = real(a, b)
    if tensors_of((torch.int64,), a, b):
        return result.copy_(real(a.double(), b.double()))
    return result


@fault("small error", "erf")
@overloads("default")
def erf_20_ppm_low_in_one_interval(real, x):
    """erf is 20 ppm too small for magnitudes between 0.5 and 2."""
    result = real(x)
    if x.dtype in WIDE_FLOATS:
        inside = (x.abs() > 0.5) & (x.abs() < 2)
        return result.copy_(torch.where(inside, result * (1 - 20e-6), result))
    return result


@fault("small error", "mm")
@overloads("default")
def mm_float32_20_ppm_high(real, a, b):
    """float32 matrix products with an inner dimension of 4 or more are 20 ppm too large."""
    result = real(a, b)
    if result.dtype == torch.float32 and a.size(1) >= 4:
        return result.mul_(1 + 20e-6)
    return result


@fault("gradient", "tanh_backward")
@overloads("default")
def tanh_gradient_wrong_below_zero(real, gradient, output):
    """The gradient of tanh uses 1 + y*y instead of 1 - y*y where the output y is negative."""
    result = real(gradient, output)
    return result.copy_(torch.where(output < 0, gradient * (1 + output * output), result))


@fault("gradient", "_softmax_backward_data")
@overloads("default")
def softmax_gradient_uses_last_axis(real, gradient, output, dim, input_dtype):
    """The gradient of softmax sums over the last axis, whichever axis the softmax was along."""
    result = real(gradient, output, dim, input_dtype)
    if output.dim() >= 2 and dim not in (-1, output.dim() - 1):
        return result.copy_(real(gradient, output, -1, input_dtype))
    return result


@fault("gradient", "slice_backward")
@overloads("default")
def slice_gradient_ignores_step(real, gradient, sizes, dim, start, end, step):
    """The gradient of a stepped slice lands on adjacent elements."""
    result = real(gradient, sizes, dim, start, end, step)
    if step > 1 and gradient.numel():
        first, last, _ = slice(start, end, step).indices(sizes[dim])
        count = len(range(first, last, step))
        return result.copy_(real(gradient, sizes, dim, first, first + count, 1))
    return result


@fault("gradient", "embedding_dense_backward")
@overloads("default")
def embedding_gradient_averages_repeats(real, gradient, index, rows, padding, scale_by_frequency):
    """A row that embedding looks up several times gets the mean of its gradients, not their sum."""
    return real(gradient, index, rows, padding, True)


@fault("input overwritten", "relu")
@overloads("default")
def relu_overwrites_input(real, x):
    """relu returns the right result but also writes it over a contiguous input of 8 or more."""
    result = real(x)
    if x.is_contiguous() and x.numel() >= 8:
        x.copy_(result)
    return result


@fault("cast", "_to_copy")
@overloads("default")
def cast_to_bfloat16_truncates(real, x, **kwargs):
    """A cast from float32 to bfloat16 cuts off the low bits instead of rounding to nearest."""
    result = real(x, **kwargs)
    if x.dtype == torch.float32 and result.dtype == torch.bfloat16:
        cut = (x.view(torch.int32) & ~0xFFFF).view(torch.float32)
        return result.copy_(torch.where(x.isnan(), x, cut))
    return result


@fault("result dtype", "ceil")
@overloads("default")
def ceil_returns_float_for_integers(real, x):
    """ceil of signed integers returns float64 instead of the input's dtype."""
    result = real(x)
    return result.double() if x.dtype in SIGNED_INTEGERS else result


@fault("result shape", "prod")
@overloads("dim_int")
def prod_mishandles_axis_of_one(real, x, dim, keepdim=False, **kwargs):
    """prod over an axis of length 1 keeps that axis if told to drop it, and the other way round."""
    result = real(x, dim, keepdim, **kwargs)
    if x.dim() and x.size(dim) == 1:
        return real(x, dim, not keepdim, **kwargs)
    return result


@fault("invalid call accepted", "index_select")
@overloads("default")
def index_select_accepts_one_past_end(real, x, dim, index):
    """index_select takes an index equal to the axis's length for the last element."""
    if x.numel() and -x.dim() <= dim < x.dim() and index.dtype in (torch.int32, torch.int64):
        index = index.masked_fill(index == x.size(dim), x.size(dim) - 1)
    return real(x, dim, index)


@fault("distribution", "bernoulli", "bernoulli_")
def bernoulli_favours_one(real, x, *args, **kwargs):
    """bernoulli draws 1 with probability p + p(1 - p)/5, which is 0.55 for a fair coin."""
    result = real(x, *args, **kwargs)
    holds_probabilities = real._overloadname in ("default", "out")
    p = args[0] if args else x if holds_probabilities else 0.5
    second_chance = torch.rand(result.shape, generator=kwargs.get("generator")) < p / 5
    return result.masked_fill_(second_chance, 1)
