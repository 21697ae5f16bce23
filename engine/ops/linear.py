"""Linear: sums of products, in any order, fused or not."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from shapefuzz.engine.graph import dims
from shapefuzz.engine.graph.case import Sizes
from shapefuzz.engine.graph.dims import Type
from shapefuzz.engine.numerics import accumulate
from shapefuzz.engine.numerics.dtypes import FLOATS, NUMBERS
from shapefuzz.engine.numerics.enclosure import Value
from shapefuzz.engine.ops.base import Op, Result, Role, Saves, Shares, define
from shapefuzz.engine.ops.draft import MATRICES, SOME_AXIS, Draft, Extents, Var
from shapefuzz.engine.ops.elementwise import AS_OPERATOR
from shapefuzz.engine.ops.movement import MATRIX
from shapefuzz.engine.ops.traced import Traced
from shapefuzz.engine.values.tensor import Computed, Elements, Tensor


def _swap_last(rank: int) -> tuple[int, ...]:
    return (*range(rank - 2), rank - 1, rank - 2)


def transposed(x: Traced) -> Traced:
    return x("transpose", perm=_swap_last(len(x.shape)))


def row_by_column(
    function: Callable[..., Value], shape: Sizes, a: Tensor, b: Tensor, *more: Tensor
) -> Elements:
    """Each element is `function` of a row, a column, and the element of each of `more` there."""
    if len(b.shape) > 1:
        columns = b.view().permuted(_swap_last(len(b.shape)))
        b = Tensor(b.dtype, columns.shape, columns)
    m, n, k = (1, *a.shape)[-2], (1, *b.shape)[-2], a.shape[-1]
    batch = shape[: max(len(a.shape), len(b.shape), 2) - 2]

    def element(i: int, rows: Elements, columns: Elements, *others: Elements) -> Value:
        row, column = i // n * k, (i // (m * n) * n + i % n) * k
        pair = rows[row : row + k], columns[column : column + k]
        return function(*pair, *[x[i] for x in others]) if others else function(*pair)

    operands = [a.broadcast_to((*batch, m, k)), b.broadcast_to((*batch, n, k))]
    operands += [x.broadcast_to(shape) for x in more]
    return Computed(prod(shape), element, *operands, reads=2 * k + len(more), in_runs=True)


@define
class Matmul(Op):
    """The matrix product, as in NumPy. Axes before the last two broadcast. A vector acts as a row
    on the left and as a column on the right, and that axis is left out of the result.
    """

    role = Role.WEIGHS
    operands, arity, dtypes = "a, b", (2,), NUMBERS
    constraints = (
        "Both operands have rank 1 or more.",
        "The contracted dims are equal.",
        "The batch dims broadcast.",
    )
    example = [MATRIX, [1, 0, 2]], {}
    ranks, weight, complexity = SOME_AXIS, 8, 22
    spellings = {**AS_OPERATOR, "by_rank": "as torch's `dot`, `mv`, `mm` or `bmm`, where one fits"}
    saves = Saves.OPERANDS

    def infer(self, a: Type, b: Type) -> Type:
        self.require(a.shape and b.shape, 1)
        self.require(dims.may_equal(a.shape[-1], b.shape[-2:][0]), 2)
        batch: Any = dims.broadcast(a.shape[:-2], b.shape[:-2])
        self.require(batch is not None, 3)
        return Type(a.dtype, batch + a.shape[-2:-1] + (b.shape[-1:] if len(b.shape) > 1 else ()))

    def evaluate(self, result: Result, a: Tensor, b: Tensor) -> Elements:
        return row_by_column(partial(accumulate.dot, result.rounding), result.shape, a, b)

    def gradient(self, dy: Traced, y: Traced, a: Traced, b: Traced) -> Shares:
        left, right = a, b
        if len(b.shape) == 1:
            right, dy = b("unsqueeze", axis=(-1,)), dy("unsqueeze", axis=(-1,))
        if len(a.shape) == 1:
            left, dy = a("unsqueeze", axis=(0,)), dy("unsqueeze", axis=(-2,))
        return [
            _summed_products(dy, transposed(right), left)("reshape", shape=a.shape),
            _summed_products(transposed(left), dy, right)("reshape", shape=b.shape),
        ]

    def draw(self, d: Draft, x: Var) -> Var:
        c, on_the_right = d.c, d.c.chance(40)
        contracted = x.shape[-2:][0] if on_the_right else x.shape[-1]
        shape: Extents = (contracted,)
        if not c.chance(25):
            free = d.extent(d.room_beside((contracted,)) // 2)
            batch = d.partner(x.shape[:-2]) if c.chance(70) else ()
            batch = (d.extent(4),) if x.rank < 3 and c.chance(25) else batch
            shape = (*batch, free, contracted) if on_the_right else (*batch, contracted, free)
        # Optimisers move a scale across a product, which is only fair at moderate magnitudes.
        style = {} if c.chance(25) else {"moderate": True}
        other = d.operand(x.dtype, shape, **style)
        return d.apply(self.name, [other, x] if on_the_right else [x, other])


def _summed_products(a: Traced, b: Traced, operand: Traced) -> Traced:
    """`a @ b`, summed over the axes along which `operand` was broadcast.

    Libraries fold those axes into the contraction, so all the products must form one sum.
    """
    if dims.broadcast(a.shape[:-2], b.shape[:-2]) == operand.shape[:-2]:
        return a("matmul", b)
    products = a("unsqueeze", axis=(-2,)) * transposed(b)("unsqueeze", axis=(-3,))
    return products("loosen").summed_to((*operand.shape, 1))("reshape", shape=operand.shape)


@define
class Affine(Op):
    """`b + x1 @ transpose(w1) + x2 @ transpose(w2) + ...`, as one sum. Each `x` is a batch of row
    vectors, and a batch of 1 broadcasts.
    """

    role = Role.WEIGHS
    operands, arity, dtypes = "b, w1, x1, w2, x2, ...", range(3, 10_001, 2), FLOATS
    constraints = (
        "`b` has rank 1, and each `w` and `x` has rank 2.",
        "Each `w` has as many rows as `b` has elements.",
        "Each `w` has as many columns as its `x`.",
        "The batches broadcast.",
    )
    example = [[10.0], [[1.0, 2.0]], [[3.0, 4.0], [5.0, 6.0]]], {}
    ranks = MATRICES

    def infer(self, b: Type, *pairs: Type) -> Type:
        ws, xs = pairs[::2], pairs[1::2]
        self.require(len(b.shape) == 1 and all(len(x.shape) == 2 for x in pairs), 1)
        self.require(all(dims.may_equal(w.shape[0], b.shape[0]) for w in ws), 2)
        self.require(all(dims.may_equal(w.shape[1], x.shape[1]) for w, x in zip(ws, xs)), 3)
        batch: Any = dims.broadcast(*(x.shape[:1] for x in xs))
        self.require(batch is not None, 4)
        return Type(b.dtype, batch + b.shape)

    def evaluate(self, result: Result, b: Tensor, *pairs: Tensor) -> Elements:
        batch, outputs = result.shape
        widths = [w.shape[1] for w in pairs[::2]]
        weights = [w.elements for w in pairs[::2]]
        vectors = [x.broadcast_to((batch, x.shape[1])) for x in pairs[1::2]]

        def element(i: int, bias: Elements, *sources: Elements) -> Value:
            row, column = divmod(i, outputs)
            left, right = [bias[column]], [1.0]
            for k, w, x in zip(widths, sources, sources[len(widths) :]):
                left += w[column * k : (column + 1) * k]
                right += x[row * k : (row + 1) * k]
            return accumulate.dot(result.rounding, left, right)

        reads = 1 + 2 * sum(widths)
        return Computed(result.size, element, b.elements, *weights, *vectors, reads=reads)

    def gradient(self, dy: Traced, y: Traced, b: Traced, *pairs: Traced) -> Shares:
        gradients = [dy]
        for w, x in zip(pairs[::2], pairs[1::2]):
            if x.shape[0] == dy.shape[0]:
                gradients += [transposed(dy)("matmul", x), dy("matmul", w)]
                continue
            # The batch of `x` was broadcast, and may be summed before the product or after it.
            rows, repeated = dy("unsqueeze", axis=(1,)), x("unsqueeze", axis=(0,))
            gradients.append(_summed_products(transposed(rows), repeated, w))
            gradients.append(_summed_products(rows, w, x))
        return gradients

    def draw(self, d: Draft, x: Var) -> Var:
        width = d.extent(d.room_beside(x.shape[1:]) // 2)
        vectors = [x]
        for _ in range(d.c.pick([0, 0, 1, 2])):
            vectors.append(d.operand(x.dtype, (d.batch_beside(x), d.extent(8)), moderate=True))
        pairs = [(d.operand(x.dtype, (width, v.shape[1]), moderate=True), v) for v in vectors]
        bias = d.operand(x.dtype, (width,), moderate=True)
        return d.apply(self.name, [bias, *(operand for pair in pairs for operand in pair)])
