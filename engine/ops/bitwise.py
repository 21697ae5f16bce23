"""Bits: integers are in two's complement, and a bool is one bit."""

import math
import operator
from collections.abc import Callable

from shapefuzz.engine.numerics.arithmetic import corners
from shapefuzz.engine.numerics.dtypes import BOOL, INTEGERS
from shapefuzz.engine.numerics.enclosure import Value, bounds, enclose, hull
from shapefuzz.engine.numerics.rounding import Rounding
from shapefuzz.engine.ops.base import define, no_gradient
from shapefuzz.engine.ops.draft import Draft, Var, most
from shapefuzz.engine.ops.elementwise import AS_OPERATOR, Binary, Elementwise
from shapefuzz.engine.ops.promotion import DISCONTINUOUS

_MOST_PAIRS = 16  # of values in two ranges, which are tried one by one

Bitwise = Callable[[Rounding, Value, Value], Value]


def _over_ranges(f: Callable[[Rounding, int, int], int]) -> Bitwise:
    def evaluate(r: Rounding, a: Value, b: Value) -> Value:
        if type(a) is not tuple and type(b) is not tuple:
            return f(r, a, b)
        (a_lo, a_hi, _), (b_lo, b_hi, _) = bounds(a), bounds(b)
        if (a_hi - a_lo + 1) * (b_hi - b_lo + 1) > _MOST_PAIRS:
            return r.dtype.min, r.dtype.max, False
        return hull(f(r, x, y) for x in range(a_lo, a_hi + 1) for y in range(b_lo, b_hi + 1))

    return evaluate


class BitByBit(Binary):
    dtypes = (BOOL, *INTEGERS)
    promotion = DISCONTINUOUS
    example = [[12, -12], 10], {}
    spellings = AS_OPERATOR
    is_one_pass, gradient, weight = True, no_gradient, 1


@define
class BitwiseAnd(BitByBit):
    """`a & b`."""

    scalar = _over_ranges(lambda r, a, b: a & b)


@define
class BitwiseOr(BitByBit):
    """`a | b`."""

    scalar = _over_ranges(lambda r, a, b: a | b)


@define
class BitwiseXor(BitByBit):
    """`a ^ b`."""

    scalar = _over_ranges(lambda r, a, b: a ^ b)


def _inverted(r: Rounding, x: Value) -> Value:
    (lo, hi, _), ones = bounds(x), r.dtype.min + r.dtype.max
    return enclose(ones - hi, ones - lo)


@define
class BitwiseNot(Elementwise):
    """`~x`."""

    scalar, dtypes = _inverted, BitByBit.dtypes
    example = [[0, 5, -1]], {}
    spellings = AS_OPERATOR
    is_one_pass, gradient, weight = True, no_gradient, 1


class BitShift(BitByBit):
    dtypes = INTEGERS
    example = [[5, -5], 2], {}

    def draw(self, d: Draft, x: Var) -> Var:
        shape, width = d.partner(x.shape), 8 * x.dtype.size
        count = min(max(math.prod(map(most, shape)), 1), 13)
        amounts = [d.position(width if d.c.chance(50) else 4) for _ in range(count)]
        return d.apply(self.name, [x, d.input(x.dtype, shape, amounts)])


def _within_width(shift: Bitwise) -> Bitwise:
    def evaluate(r: Rounding, a: Value, b: Value) -> Value:
        lo, hi, _ = bounds(b)
        return shift(r, a, b) if lo >= 0 and hi < 8 * r.dtype.size else None

    return evaluate


def _shifted_left(r: Rounding, a: int, b: int) -> Value:
    least = r.dtype.min
    if r.numerics.saturates and not least <= a << b <= r.dtype.max:
        return None
    return ((a << b) - least) % (1 << 8 * r.dtype.size) + least


@define
class LeftShift(BitShift):
    """`a << b`, without the bits that leave the dtype. Undefined unless `b` lies from 0 to just
    under the dtype's width.
    """

    scalar = _within_width(_over_ranges(_shifted_left))


@define
class RightShift(BitShift):
    """`a >> b`, which keeps the sign. Undefined unless `b` lies from 0 to just under the dtype's
    width.
    """

    scalar = _within_width(lambda r, a, b: enclose(*corners(operator.rshift, a, b)))
