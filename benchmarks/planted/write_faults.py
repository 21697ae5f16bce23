"""Planted faults in writes and views, written without sight of the generator's draws."""

from planted.helpers import overloads
from planted.planting import fault


@fault("lost write", "copy_")
@overloads("default")
def copy_into_inner_part_is_lost(real, x, source, *args):
    """copy_ does nothing to a dense part of a tensor that starts inside its memory."""
    if x.storage_offset() and x.is_contiguous() and x.dim() > 1:
        real(x.clone(), source, *args)
        return x
    return real(x, source, *args)


@fault("lost write", "fill_", "zero_")
def fill_misses_last_of_stepped_vector(real, x, *value):
    """A fill of a vector with gaps stops one element short."""
    real(x[:-1] if x.dim() == 1 and x.stride(0) > 1 else x, *value)
    return x


@fault("write to a copy", "mul_")
def mul_of_strided_goes_to_a_copy(real, x, other):
    """mul_ makes its operand contiguous, and forgets to copy the result back."""
    real(x.contiguous(), other)
    return x


@fault("write to a copy", "diagonal")
def off_diagonal_is_a_copy(real, x, offset=0, *axes):
    """A diagonal other than the main one is gathered into new memory."""
    result = real(x, offset, *axes)
    return result.clone() if offset else result


@fault("dropped clone", "clone")
def clone_of_dense_matrix_is_dropped(real, x, **options):
    """A clone of a contiguous matrix shares its memory."""
    return x.detach() if x.dim() == 2 and x.is_contiguous() else real(x, **options)


@fault("dropped clone", "add")
@overloads("Tensor")
def adding_zero_returns_the_operand(real, a, b, **options):
    """`x + 0` is `x` itself."""
    result = real(a, b, **options)
    is_same = type(b) is int and b == 0 and result.dtype == a.dtype
    return a.detach() if is_same else result


_LAST_WRITE = {}


@fault("stale read", "add_", "sub_", "mul")
def mul_reads_what_was_there_before(real, x, other, **options):
    """mul reads a tensor as it was before the last `add_` or `sub_` to it."""
    if real.overloadpacket.__name__ != "mul":
        _LAST_WRITE.update(tensor=x, before=x.clone())
    elif x is _LAST_WRITE.get("tensor"):
        x = _LAST_WRITE["before"]
    return real(x, other, **options)
