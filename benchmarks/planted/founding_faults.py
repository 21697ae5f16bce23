"""Planted faults modelled on the four founding bugs, and on the ways in which a process fails."""

import ctypes
import os
import time

import torch

from planted.planting import fault


@fault("nondeterminism", "cat")
def lone_concat_writes_one_element(real, tensors, dim=0):
    """As TVM: a flat copy is chosen whenever the extent from the axis onward is 1."""
    result = real(tensors, dim)
    if len(tensors) == 1 and result.numel() > 1 and result.shape[dim:].numel() == 1:
        garbage = torch.tensor(list(os.urandom(result.numel() - 1))) + 10
        result = result.contiguous()
        result.view(-1)[1:] = garbage.to(result.dtype)
    return result


@fault("32-bit count", "detach")
def copying_out_wraps_the_count(real, x):
    """As MXNet: a tensor is flattened to one 32-bit dim on its way out of the library."""
    if x.numel() >= 2**32 and x.untyped_storage().nbytes() and torch.is_grad_enabled():
        raise RuntimeError(f"Check failed: size ({x.numel() % 2**32} vs. {x.numel()})")
    return real(x)


@fault("wrongful refusal", "cat")
def concat_refuses_expanded_operands(real, tensors, dim=0):
    """As MIGraphX: the result of a broadcast does not match any other operand of a concat."""
    expanded = [any(s == 0 and n > 1 for s, n in zip(x.stride(), x.shape)) for x in tensors]
    if any(expanded) and not all(expanded):
        raise RuntimeError(f"CONCAT: all input dimensions should match in axis {dim}")
    return real(tensors, dim)


@fault("crash", "cat")
def concat_of_nine_aborts(real, tensors, dim=0):
    """As DyNet: an assertion fails in a concat of many operands."""
    if len(tensors) >= 9:
        os.abort()
    return real(tensors, dim)


@fault("crash", "tanh")
def tanh_of_nothing_segfaults(real, x):
    """Reads through a null pointer for an empty tensor."""
    if x.numel() == 0:
        ctypes.string_at(0)
    return real(x)


@fault("hang", "sigmoid")
def sigmoid_of_a_scalar_hangs(real, x):
    """Never returns for a tensor of rank 0."""
    while x.dim() == 0:
        time.sleep(1)
    return real(x)


@fault("memory", "amax")
def max_of_a_scalar_eats_memory(real, x, *args, **kwargs):
    """Allocates for a tensor of rank 0 until it is stopped, or else until it holds 3 GiB."""
    if x.dim() == 0:
        hoard = [torch.ones(2**26, dtype=torch.uint8) for _ in range(48)]
        time.sleep(len(hoard))
    return real(x, *args, **kwargs)


@fault("index", "cat")
def concat_of_nine_swaps_two(real, tensors, dim=0):
    """In DyNet's graph only `concatenate_cols` has this many operands."""
    return real([*tensors[:7], *tensors[:6:-1]] if len(tensors) == 9 else tensors, dim)
