"""Planted 32-bit wraps, in counts, indices and byte offsets."""

from planted.planting import fault

REDUCTIONS = ("amax", "amin", "sum", "argmax", "argmin")
LOOKUPS = ("embedding", "index_select", "gather")


def _counted(limit, real, x, *args, **kwargs):
    result = real(x, *args, **kwargs)
    if x.is_meta or x.numel() < limit:
        return result
    return result.zero_()


def _indexed(limit, real, *args, **kwargs):
    place = 1 if real.overloadpacket.__name__ == "embedding" else 2
    index = args[place]
    wrapped = (index.long() % limit).to(index.dtype)
    return real(*args[:place], wrapped, *args[place + 1 :], **kwargs)


def _offset(limit, real, x, *args, **kwargs):
    view = real(x, *args, **kwargs)
    offset = view.storage_offset() % (limit // view.element_size())
    return view.as_strided(view.shape, view.stride(), offset)


@fault("32-bit count", *REDUCTIONS)
def count_wraps_at_2_31(*args, **kwargs):
    """A reduction miscounts an operand of 2^31 elements or more, and stops at once."""
    return _counted(2**31, *args, **kwargs)


@fault("32-bit count", *REDUCTIONS)
def count_wraps_at_2_32(*args, **kwargs):
    """A reduction miscounts an operand of 2^32 elements or more, and stops at once."""
    return _counted(2**32, *args, **kwargs)


@fault("32-bit index", *LOOKUPS)
def index_wraps_at_2_31(*args, **kwargs):
    """A lookup keeps 31 bits of each index."""
    return _indexed(2**31, *args, **kwargs)


@fault("32-bit index", *LOOKUPS)
def index_wraps_at_2_32(*args, **kwargs):
    """A lookup keeps 32 bits of each index."""
    return _indexed(2**32, *args, **kwargs)


@fault("32-bit offset", "slice")
def byte_offset_wraps_at_2_31(*args, **kwargs):
    """A slice keeps 31 bits of its offset in bytes."""
    return _offset(2**31, *args, **kwargs)


@fault("32-bit offset", "slice")
def byte_offset_wraps_at_2_32(*args, **kwargs):
    """A slice keeps 32 bits of its offset in bytes."""
    return _offset(2**32, *args, **kwargs)
