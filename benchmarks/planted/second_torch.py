"""Planted second bugs, each in an op of torch that has a shipped one.

They were written without sight of how known bugs are recognised. Whoever works on that should
measure before reading them.
"""

from functools import partial
from math import inf

import torch

from planted.hooks_torch import Replacing
from planted.plants import crash
from planted.second import SecondBug

BUGS = {}


def bug(kind, functions, ops, families=("edge", "dynamic"), cases=100):
    """Registers `replacement(real, *args, **kwargs)` for functions. Names are given as words."""

    def register(replacement):
        planted = partial(Replacing, functions.split(), replacement)
        BUGS[replacement.__name__] = SecondBug(
            planted, kind, tuple(ops.split()), families, 2, cases
        )
        return replacement

    return register


def with_gradient(x, change):
    """`x`, with `change` applied to the gradient that comes back through this one use."""
    if not (torch.is_tensor(x) and x.requires_grad):
        return x
    alias = x.view_as(x)
    alias.register_hook(change)
    return alias


def is_plain_call(real, kwargs):
    return not real.__name__.endswith("_") and not kwargs.get("inplace") and "out" not in kwargs


# torch has so few of the ways to resize that a night of that op alone judges too little.
@bug("value", "interpolate", "resize neg", cases=300)
def interpolate_with_a_kept_axis_is_nearest(real, x, **kwargs):
    """A short cut for an axis that keeps its size, which the shipped bug needs too."""
    y = real(x, **kwargs)
    is_kept = any(before == after for before, after in zip(x.shape[2:], y.shape[2:]))
    if not is_kept or kwargs["mode"].startswith("nearest") or not y.numel():
        return y
    return real(x, size=y.shape[2:], mode="nearest")


@bug("value", "lp_pool1d lp_pool2d lp_pool3d", "lp_pool", cases=150)
def lp_pool_ceil_mode_skips_last_element(real, x, *args, **kwargs):
    """Under the same attribute as the shipped bug."""
    y = real(x, *args, **kwargs)
    if not kwargs.get("ceil_mode") or x.shape[-1] < 2:
        return y
    return real(torch.cat([x[..., :-1], torch.zeros_like(x[..., -1:])], -1), *args, **kwargs)


@bug("value", "cdist", "cdist", cases=150)
def cdist_of_order_inf_stops_one_short(real, a, b, **kwargs):
    """In the same order as the shipped bug."""
    y = real(a, b, **kwargs)
    if kwargs.get("p") != inf or a.shape[-1] < 2:
        return y
    return real(a[..., :-1], b[..., :-1], **kwargs)


@bug("value", "hardswish", "hardswish", ("grad",), cases=60)
def hardswish_float64_gradient_is_never_negative(real, x, **kwargs):
    """A shipped bug is in the float64 gradient too, but only in its last digits."""
    if not is_plain_call(real, kwargs) or x.dtype is not torch.float64:
        return real(x, **kwargs)
    is_falling = (x > -3) & (x < -1.5)
    return real(with_gradient(x, lambda grad: grad.masked_fill(is_falling, 0)), **kwargs)


@bug("value", "batch_norm", "batch_norm_training", ("grad",), cases=60)
def batch_norm_weight_gradient_has_unbiased_variance(real, x, *statistics, **kwargs):
    """In training, from rank 3. The shipped bugs are wrong gradients too, for odd strides."""
    if kwargs.get("training") and x.dim() > 2 and x.numel():
        count = x.numel() // x.shape[1]
        factor = ((count - 1) / count) ** 0.5
        kwargs["weight"] = with_gradient(kwargs.get("weight"), lambda grad: grad * factor)
    return real(x, *statistics, **kwargs)


@bug("error", "scaled_dot_product_attention", "attention")
def attention_refuses_mask_that_broadcasts(real, q, k, v, **kwargs):
    """With the exception of the shipped bug, which needs a mask of rank 0 or 1."""
    y, mask = real(q, k, v, **kwargs), kwargs.get("attn_mask")
    if mask is not None and mask.dim() >= 2 and mask.shape[-2:] != (q.shape[-2], k.shape[-2]):
        mask.new_empty(1).size(-2)
    return y


@bug("value", "pow", "pow", ("grad",), cases=60)
def pow_float64_gradient_has_float32_digits(real, base, *args, **kwargs):
    """The shipped bug also loses digits of this gradient, but for mixed dtypes."""
    if is_plain_call(real, kwargs) and torch.is_tensor(base) and base.dtype is torch.float64:
        base = with_gradient(base, lambda grad: grad.float().double())
    return real(base, *args, **kwargs)


@bug("crash", "pdist", "pdist", ("grad",), cases=60)
def pdist_gradient_of_one_column_crashes(real, x, **kwargs):
    """The shipped bug is a crash in this gradient too, for no rows."""
    if x.dim() == 2 and x.shape[0] > 1 and x.shape[1] == 1:
        x = with_gradient(x, lambda grad: crash())
    return real(x, **kwargs)


@bug("value", "tril triu", "triangle")
def triangle_of_strided_batch_is_off_by_one(real, x, diagonal=0, **kwargs):
    """The shipped bug needs odd strides too, but in `out`."""
    is_strided_batch = x.dim() > 2 and not x.is_contiguous()
    return real(x, diagonal + 1 if is_strided_batch else diagonal, **kwargs)


@bug("value", "floor_divide", "floor_divide")
def floor_divide_truncates_in_the_tail(real, a, b, **kwargs):
    """Floats past the last whole vector of 8."""
    y = real(a, b, **kwargs)
    if real.__name__ != "floor_divide" or kwargs or not y.is_floating_point() or y.numel() < 8:
        return y
    is_tail = torch.arange(y.numel()).view(y.shape) >= y.numel() // 8 * 8
    return torch.where(is_tail & (y < 0) & (torch.remainder(a, b) != 0), y + 1, y)
