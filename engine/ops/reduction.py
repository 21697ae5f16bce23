"""Reductions: `axis` names the axes to reduce, all by default, and `keepdims` keeps them as 1."""

import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, ClassVar

from shapefuzz.engine.errors import TooCostly
from shapefuzz.engine.graph import dims
from shapefuzz.engine.graph.dims import Type
from shapefuzz.engine.numerics import accumulate, arithmetic
from shapefuzz.engine.numerics.dtypes import FLOATS, INT64, NUMBERS, DType
from shapefuzz.engine.numerics.enclosure import Value, bounds, enclose, is_exact
from shapefuzz.engine.numerics.rounding import Rounding
from shapefuzz.engine.ops.attributes import Axis, AxisList, Flag
from shapefuzz.engine.ops.base import AS_FED, Op, Result, Saves, Shares, define, no_gradient
from shapefuzz.engine.ops.movement import AXES_IN_RANGE, AXIS_IN_RANGE, MATRIX, Axes
from shapefuzz.engine.ops.promotion import ACCUMULATION, OVER_AXES, Promotion
from shapefuzz.engine.ops.traced import Traced
from shapefuzz.engine.values.counting import Count, count_values, period_of
from shapefuzz.engine.values.tensor import Computed, Elements, Periodic, Strided, Tensor, Whole

LONGEST_LISTED = 4096  # a longer run of elements is counted, where that is possible
MOST_SPARSE = 16 * LONGEST_LISTED  # elements that counting may have to list after all
MOST_DENSE = 2**20  # elements of an operand whose runs are listed if counting cannot answer
EARLY = 4096  # how far into a run the first extreme is sought, when it is not a marker
NOT_EMPTY = "No reduced axis has size 0."


def to_the_back(x: Tensor, axes: Sequence[int]) -> Strided:
    """`x` with `axes` moved last, so that each run of elements along them is consecutive."""
    return x.view().permuted([a for a in range(len(x.shape)) if a not in axes] + sorted(axes))


class Reduction(Op):
    attributes = {"axis": AxisList(None, omitted=25), "keepdims": Flag(False)}
    promotion: ClassVar[Promotion | None] = OVER_AXES
    constraints: ClassVar[tuple[str, ...]] = (AXES_IN_RANGE,)
    example = [MATRIX], {"axis": [1]}
    spellings = AS_FED
    complexity = 10
    neutral: ClassVar[int | None] = None  # if set, counting lists the elements that differ from it

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        raise NotImplementedError

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        """The same answer, for a run too long to list, from how often each value occurs in it."""
        raise NotImplementedError

    def listing_work(self, dtype: DType, view: Strided, kept: int) -> int:
        """The most elements that `reduce_counted` lists for one run."""
        base = view.base
        if self.neutral is None:
            return 0
        if isinstance(base, Periodic) and all(value == self.neutral for value in base.cycle):
            axes = zip(view.shape[kept:], view.strides[kept:])
            return min(len(base.markers) * prod(n for n, step in axes if not step), MOST_SPARSE)
        return min(prod(view.shape[kept:]), MOST_SPARSE)

    def reduced(self, rank: int, axis: Any) -> list[int]:
        return self.axes((axis,) if isinstance(axis, int) else axis, rank, 1)

    def infer(self, x: Type, *, axis: Axes, keepdims: bool) -> Type:
        axes = self.reduced(len(x.shape), axis)
        if NOT_EMPTY in self.constraints:
            self.require(all(dims.limits(x.shape[a])[1] > 0 for a in axes), 2)
        shape = [1 if a in axes else d for a, d in enumerate(x.shape) if keepdims or a not in axes]
        return Type(self.result_dtype or x.dtype, tuple(shape))

    def evaluate(self, result: Result, x: Tensor, *, axis: Axes, keepdims: bool) -> Elements:
        axes, r = self.reduced(len(x.shape), axis), result.rounding
        view, kept = to_the_back(x, axes), len(x.shape) - len(axes)
        length = prod(view.shape[kept:])
        period, may_list = period_of(view), view.count <= MOST_DENSE

        def listed(i: int, source: Elements) -> Value:
            values = source[i * length : (i + 1) * length]
            return None if None in values else self.reduce(r, values)

        def counted(i: int) -> Value:
            start = view.source_of(i * length)
            run = Strided(view.base, view.shape[kept:], view.strides[kept:], start)
            try:
                return self.reduce_counted(r, count_values(run), run)
            except TooCostly:
                if not may_list:
                    raise
                return listed(0, Whole(run))

        if length <= LONGEST_LISTED or not period:
            return Computed(result.size, listed, view, reads=length, in_runs=True)
        elements = Computed(result.size, counted)
        elements.cost = 50 + period * (1 + period * (len(axes) - 1)) + length * may_list
        elements.cost += view.base.variety() - period + self.listing_work(x.dtype, view, kept)
        return elements

    def spread(self, y: Traced, x: Traced, axis: Axes) -> Traced:
        """`y`, which has the result's shape, repeated along the reduced axes."""
        axes = self.reduced(len(x.shape), axis)
        kept = tuple(1 if a in axes else size for a, size in enumerate(x.shape))
        return y("reshape", shape=kept)("expand", shape=x.shape)


def _listed(counts: list[Count], neutral: int) -> list[Value]:
    """The elements that are not `neutral`, which must be few."""
    sparse = [count for count in counts if count.value != neutral]
    if sum(count.times for count in sparse) > MOST_SPARSE:
        raise TooCostly(f"over so long an axis, all but a few elements must be {neutral}")
    return [count.value for count in sparse for _ in range(count.times)]


@define
class Sum(Reduction):
    """The sum, in the dtype of `x` and in any order, or 0 for no elements. It is undefined if some
    order overflows a signed integer.
    """

    dtypes, neutral = NUMBERS, 0
    promotion = ACCUMULATION
    weight = 4
    saves = Saves.NOTHING

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        return accumulate.total(r, values)

    def listing_work(self, dtype: DType, view: Strided, kept: int) -> int:
        return super().listing_work(dtype, view, kept) if dtype.is_float else 0

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        if r.dtype.is_float or not all(is_exact(count.value) for count in counts):
            return accumulate.total(r, _listed(counts, 0))
        return accumulate.total(r, [0, *(count.value * count.times for count in counts)])

    def gradient(self, dy: Traced, y: Traced, x: Traced, **attrs: Any) -> Shares:
        return [self.spread(dy, x, attrs["axis"])]


class Extreme(Reduction):
    pick: ClassVar[Callable[..., Value]]
    constraints = (AXES_IN_RANGE, NOT_EMPTY)

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        return arithmetic.extreme(r, type(self).pick, values)

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        values = [count.value for count in counts]
        return None if None in values else self.reduce(r, values)

    def gradient(self, dy: Traced, y: Traced, x: Traced, **attrs: Any) -> Shares:
        signed = x if type(self).pick is max else -x
        return [self.spread(dy, x, attrs["axis"]) * signed("share_of_max", axis=attrs["axis"])]


@define
class Max(Extreme):
    """The greatest element, or NaN if any is."""

    pick = max
    weight = 4


@define
class Min(Extreme):
    """The least element, or NaN if any is."""

    pick = min


@define
class Mean(Reduction):
    """The sum divided by the count, or NaN for no elements."""

    dtypes, neutral = FLOATS, 0
    example = [[[1.0, 2.0], [4.0, 8.0]]], {"axis": [0]}

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        return accumulate.mean(r, values, len(values))

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        return accumulate.mean(r, _listed(counts, 0), run.count)

    def gradient(self, dy: Traced, y: Traced, x: Traced, **attrs: Any) -> Shares:
        count = prod(x.shape[a] for a in self.reduced(len(x.shape), attrs["axis"]))
        divisor = x.tracer.constant(INT64, (), [count])("cast", to=x.dtype)
        return [self.spread(dy, x, attrs["axis"]) / divisor]


@define
class Prod(Reduction):
    """The product, in the dtype of `x` and in any order, or 1 for no elements. It is undefined if
    some order overflows a signed integer.
    """

    dtypes, neutral = NUMBERS, 1
    promotion = ACCUMULATION

    def may_share(self, args: Sequence[Type], result: Type) -> bool:
        return args[0].shape == result.shape

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        return accumulate.product(r, values)

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        return accumulate.product(r, _listed(counts, 1))

    def gradient(self, dy: Traced, y: Traced, x: Traced, **attrs: Any) -> Shares:
        return [self.spread(dy, x, attrs["axis"]) * x("product_of_others", axis=attrs["axis"])]


class Position(Reduction):
    spellings = {}
    sign: ClassVar[int]
    attributes = {"axis": Axis(None, omitted=35), "keepdims": Flag(False, true=30)}
    constraints = (AXIS_IN_RANGE, NOT_EMPTY)
    example = [[[3, 1, 3], [0, 5, 0]]], {"axis": 1}
    dtypes, result_dtype = NUMBERS, INT64
    gradient = no_gradient

    def reduce(self, r: Rounding, values: list[Value]) -> Value:
        los, his, nans = zip(*map(bounds, values))
        if any(nans):
            if not r.numerics.orders_nan:
                return None
            first = nans.index(True)
            return first if values[first] != values[first] else enclose(0, len(values) - 1)
        if self.sign < 0:
            los, his = tuple(map(operator.neg, his)), tuple(map(operator.neg, los))
        floor = max(los)
        surely = los.index(floor)
        # An earlier element wins by tying with the best lower bound, a later one by beating it.
        possible = [i for i, hi in enumerate(his) if hi > floor or (hi == floor and i <= surely)]
        return enclose(possible[0], possible[-1])

    def reduce_counted(self, r: Rounding, counts: list[Count], run: Strided) -> Value:
        if not all(is_exact(count.value) for count in counts):
            raise TooCostly("over so long an axis, the elements must be exactly known")
        first = self.reduce(r, [count.value for count in counts])
        if first is None:
            return None
        best = counts[first].value

        def wins(value: Value) -> bool:
            return bool(value == best or value != value)

        places = [count.marker_at for count in counts if wins(count.value)]
        if None not in places:
            return min(place for place in places if place is not None)
        for index in range(EARLY):
            if wins(run[index]):
                return index
        raise TooCostly("over so long an axis, the extreme must be a marker or come early")


@define
class Argmax(Position):
    """The int64 index of the first NaN, or else of the first greatest element. Without `axis` it
    counts through all elements in row-major order.
    """

    sign = 1


@define
class Argmin(Position):
    """The int64 index of the first NaN, or else of the first least element. Without `axis` it
    counts through all elements in row-major order.
    """

    sign = -1
