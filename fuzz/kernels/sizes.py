"""Draws the sizes of one call of a kernel."""

from math import prod

from shapefuzz.engine.choices import Choices
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.fuzz.generator.real_sizes import edge_size
from shapefuzz.oracles.kernels.declaration import Bound, Declaration, Extent

# Limits on the product of all dims, which is about the work of a call, with their weights.
ROOMS = {1: 2, 64: 18, 600: 22, 2**13: 28, 2**17: 21, 2**21: 7, 2**24: 2}
ROOMS_WITH_GRADIENTS = {64: 55, 600: 40, 2200: 5}  # the engine computes those whole
SMALLEST_ROOM = {16: 1}
_BESIDE_HUGE = 256


def _size(c: Choices, extent: Extent, room: int) -> int:
    lo, hi = max(extent.lo, 1), min(extent.hi, room)
    if hi == extent.hi and c.chance(8):
        return hi
    return extent.nearest(edge_size(c, -(-lo // extent.step), hi // extent.step) * extent.step)


def drawn_sizes(c: Choices, declared: Declaration, rooms: dict[int, int]) -> Bound:
    """The dims take their sizes in any order, so each is at times the long one."""
    ranks = {dim: c.pick([1, 2, 0, 3]) if dim.startswith("*") else 1 for dim in declared.dims}
    sizes = {dim: [0] * rank for dim, rank in ranks.items()}
    places = c.shuffled([(dim, i) for dim, rank in ranks.items() for i in range(rank)])
    room, is_even = c.weighted(rooms), c.chance(35)
    for done, (dim, i) in enumerate(places):
        share = 4 * round(room ** (1 / (len(places) - done))) if is_even else room
        sizes[dim][i] = _size(c, declared.dims[dim], min(share, room))
        room = max(room // max(sizes[dim][i], 1), 1)
    may_be_empty = [(dim, i) for dim, i in places if declared.dims[dim].lo == 0]
    if may_be_empty and rooms is not SMALLEST_ROOM and c.chance(4):
        dim, i = c.pick(may_be_empty)
        sizes[dim][i] = 0
    return {dim: tuple(own) for dim, own in sizes.items()}


def huge_sizes(c: Choices, declared: Declaration, dtype: DType) -> Bound | None:
    """An input has just over 2^31 elements, or as many bytes if that is all that a dim allows."""
    sizes = dict(drawn_sizes(c, declared, {_BESIDE_HUGE: 1}))
    outermost = [(p, a.dim) for p in declared.parameters for a in p.axes if sizes.get(a.dim)]
    for count in [2**31] * (dtype.size <= 2 or c.chance(50)) + [2**31 // dtype.size]:
        for parameter, dim in outermost:
            rest = sizes[dim][1:]
            others = max(prod(parameter.shape({**sizes, dim: (1, *rest)})), 1)
            size = declared.dims[dim].nearest(count // others + c.between(1, 9))
            if size * others > count:
                return {**sizes, dim: (size, *rest)}
    return None
