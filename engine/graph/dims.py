"""Dims that are fixed, a range or the wildcard, and the arithmetic of shape rules on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple, TypeAlias, TypeVar

from shapefuzz.engine.errors import CaseError
from shapefuzz.engine.numerics.dtypes import DType

T = TypeVar("T")

SIZE_MAX = 2**64 - 1
MAX_RANK = 16
MAX_ELEMENTS = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Range:
    """Any size from `lo` to `hi`, inclusive. Dims with the same name have the same size."""

    lo: int
    hi: int
    name: str | None = None

    def __str__(self) -> str:
        extent = "*" if is_wildcard(self) else f"{{{self.lo}..{self.hi}}}"
        return extent if self.name is None else f"{self.name}:{extent}"


Dim: TypeAlias = int | Range
Shape: TypeAlias = tuple[Dim, ...]
WILDCARD = Range(0, SIZE_MAX)


class Type(NamedTuple):
    dtype: DType
    shape: Shape

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


def limits(dim: Dim) -> tuple[int, int]:
    return (dim, dim) if isinstance(dim, int) else (dim.lo, dim.hi)


def is_wildcard(dim: Dim) -> bool:
    return limits(dim) == (0, SIZE_MAX)


def between(lo: int, hi: int) -> Dim:
    """The dim for sizes `lo` to `hi`. A bound that reaches 2^64-1 gives the wildcard."""
    if lo == hi:
        return lo
    return WILDCARD if hi >= SIZE_MAX else Range(lo, hi)


def admits(dim: Dim, size: int) -> bool:
    lo, hi = limits(dim)
    return lo <= size <= hi


def check_extent(sizes: Sequence[int]) -> None:
    if len(sizes) > MAX_RANK:
        raise CaseError(f"rank {len(sizes)} is over the limit of {MAX_RANK}")
    if prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise CaseError(f"shape {list(sizes)} is over the limit of 2^63-1 elements")


def total(dims: Sequence[Dim]) -> Dim:
    if len(dims) == 1:
        return dims[0]
    los, his = zip(*map(limits, dims))
    return between(sum(los), sum(his))


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        if isinstance(result, int) and isinstance(dim, int):
            result *= dim
        elif result == 1:
            result = dim
        elif dim != 1:
            (a, b), (c, d) = limits(result), limits(dim)
            result = between(a * c, b * d)
    return result


def may_equal(a: Dim, b: Dim) -> bool:
    (lo_a, hi_a), (lo_b, hi_b) = limits(a), limits(b)
    return lo_a <= hi_b and lo_b <= hi_a


def may_match(a: Shape, b: Shape) -> bool:
    return a == b or (len(a) == len(b) and all(map(may_equal, a, b)))


def must_match(a: Shape, b: Shape) -> bool:
    return a == b and all(isinstance(dim, int) or dim.name for dim in a)


def _broadcast_dim(a: Dim, b: Dim) -> Dim | None:
    if b == 1 or (a == b and (isinstance(a, int) or a.name)):
        return a
    if a == 1:
        return b
    for fixed, other in (a, b), (b, a):
        if isinstance(fixed, int):
            return fixed if admits(other, fixed) or admits(other, 1) else None
    if not (may_equal(a, b) or admits(a, 1) or admits(b, 1)):
        return None
    ends = limits(a) + limits(b)
    return between(min(ends), max(ends))


def broadcast(*shapes: Shape) -> Shape | None:
    """The shape that all broadcast to, aligned on the right, or None if they never can."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape == result:
            continue
        extra = len(shape) - len(result)
        dims = []
        for a, b in zip((1,) * extra + result, (1,) * -extra + shape):
            dim = _broadcast_dim(a, b)
            if dim is None:
                return None
            dims.append(dim)
        result = tuple(dims)
    return result


def contains(inferred: Shape, sizes: Sequence[int], binding: dict[str, int]) -> bool:
    """The law of shape inference: the true shape lies within the inferred one."""
    return len(inferred) == len(sizes) and all(
        admits(dim, size) and (isinstance(dim, int) or not dim.name or binding[dim.name] == size)
        for dim, size in zip(inferred, sizes)
    )


def smaller_sizes(size: int, others: int = 1) -> list[int]:
    """Sizes to try for an axis, boldest first. `others` is the product of the other axes."""
    if size == 0:
        return [1, 2]
    sizes = [1, 2, 3, 4, 8, 16, 17, 32, 33, size // 2]
    sizes += [2**bits + more for bits in range(6, 21) for more in (0, 1)]  # beside tiles and blocks
    if size * others > 2**24:
        # The thresholds at which a count, or an offset in bytes, stops fitting in 32 bits.
        limits = [2**bits + more for bits in range(28, 33) for more in (0, 1)]
        sizes += limits + [-(-limit // others) for limit in limits]
    sizes = sorted(sizes) + [size - size // part for part in (4, 16, 256, 65536)] + [size - 1]
    return [n for n in dict.fromkeys(sizes) if 0 < n < size]


def renumbered(axes: Sequence[int], gone: int) -> tuple[int, ...]:
    return tuple(a - (a > gone) for a in axes if a != gone)


def without(items: Sequence[T], place: int) -> tuple[T, ...]:
    return (*items[:place], *items[place + 1 :])
