"""Pieces shared by the catalogues of planted faults.

A replacement calls `real` first, so invalid calls raise as usual, and then writes wrong values into
the result, so its layout is the usual one.
"""

import functools

import torch

SIGNED_INTEGERS = (torch.int8, torch.int16, torch.int32, torch.int64)


def overloads(*names):
    """Confines a replacement to the named overloads, whose signature it can then spell out."""

    def confine(replacement):
        @functools.wraps(replacement)
        def confined(real, *args, **kwargs):
            if real._overloadname in names:
                return replacement(real, *args, **kwargs)
            return real(*args, **kwargs)

        return confined

    return confine


def tensors_of(dtypes, *operands):
    """Whether all operands are tensors, not Python scalars, and share one of these dtypes."""
    return all(torch.is_tensor(x) for x in operands) and any(
        all(x.dtype == dtype for x in operands) for dtype in dtypes
    )


def is_stepped_vector(x):
    return x.dim() == 1 and len(x) > 1 and x.stride(0) > 1


def ignoring_strides(x):
    """What a kernel reads if it takes `x` for contiguous; `x` itself if that leaves the storage."""
    stored = x.untyped_storage().nbytes() // x.element_size()
    if x.numel() == 0 or x.storage_offset() + x.numel() > stored:
        return x
    return x.as_strided((x.numel(),), (1,)).view(x.shape)


def positions(x):
    """The row-major position of each element, in the shape of `x`."""
    return torch.arange(x.numel()).view(x.shape)
