"""The steps of a program that writes: a view, a write, and a read."""

from dataclasses import replace
from functools import cache

from shapefuzz.engine.graph.case import IN_PLACE, OUT, Node
from shapefuzz.engine.graph.regions import may_be_view
from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.ops import DEFINITIONS, Op
from shapefuzz.engine.ops.draft import Redraw, Var
from shapefuzz.engine.ops.movement import Slice
from shapefuzz.engine.ops.positions import within
from shapefuzz.engine.ops.promotion import TORCH
from shapefuzz.engine.ops.reshaping import Copy
from shapefuzz.engine.ops.views import Bitcast
from shapefuzz.fuzz.generator.growth import op_pool
from shapefuzz.fuzz.generator.inplace.writing import WritingBuilder
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.promoting import promoted

_KINDS = {
    "any": lambda op: True,
    "view": may_be_view,
    "copy": lambda op: isinstance(op, Copy),
    "elementwise": lambda op: op.is_elementwise,
    "arithmetic": lambda op: op.rounds_alone and op.broadcasts,
    "update": lambda op: op.updates,
    "fill": lambda op: op.updates and op.reads_only_shape,
    "movement": lambda op: op.moves_data and not may_be_view(op),
}
_WRITTEN = {"arithmetic": 24, "copy": 24, "update": 20, "elementwise": 14, "fill": 10, "any": 8}
_READ = {"arithmetic": 26, "copy": 18, "update": 16, "any": 18, "elementwise": 12, "movement": 10}
# Most writes go to a slice, and most views as another dtype are refused.
_MORE_VIEWS: dict[type, int] = {Slice: 14, Bitcast: 8}
# Those that leave nothing to do are where a compiler is tempted to return the operand.
_SCALARS = (1, 0, 1, 0, 2, 3, -1, 5)


@cache
def _pool(profile: Profile, kind: str, dtype: DType, rank: int) -> list[Op]:
    """A view that is rare among all ops is as much under test here as a common one."""
    ops = list(filter(_KINDS[kind], map(DEFINITIONS.__getitem__, op_pool(profile, dtype, rank))))
    if kind != "view":
        return ops
    return ops + [op for op in dict.fromkeys(ops) for _ in range(_MORE_VIEWS.get(type(op), 1))]


def _op(b: WritingBuilder, kind: str, x: Var) -> Op:
    if not (pool := _pool(b.profile, kind, x.dtype, x.rank)):
        raise Redraw
    return b.c.pick(pool)


def _proposed(b: WritingBuilder, kind: str, x: Var) -> tuple[Node, list[Var]]:
    c = b.c
    if kind == "elementwise" and b.promotions and c.chance(25):
        return promoted(b, x)
    op = _op(b, kind, x)
    if kind == "arithmetic" and b.promotions and c.chance(55):
        spelling = c.pick([None, *op.spellings])
        scalars = ((1, c.pick(_SCALARS)),)
        return Node("", op.name, (x.name,), {}, (), spelling, TORCH, scalars), [x]
    return b.proposal(op, x)


def some_value(b: WritingBuilder) -> Var:
    """The newest, the first or any."""
    usable, c = b.usable(), b.c
    return usable[-1] if c.chance(40) else usable[0] if c.chance(40) else c.pick(usable)


def view(b: WritingBuilder, x: Var) -> Var:
    return b.rules[_op(b, "view", x).name].draw(b, x)


def argument(b: WritingBuilder, x: Var) -> None:
    """A view of an input, which the program gets as an input of its own."""
    b.passed = x
    try:
        view(b, x)
    finally:
        b.passed = None


def read(b: WritingBuilder) -> None:
    node, args = _proposed(b, b.c.weighted(_READ), some_value(b))
    if node.more or len(b.nodes) >= b.profile.max_ops:
        raise Redraw
    b.add_node(replace(node, name=f"y{len(b.nodes)}"), args)


def _is_writable(b: WritingBuilder, x: Var) -> bool:
    root = b.region(x).root
    return not root.sources and not (b.differentiated and root.name == b.inputs[0].name)


def write(b: WritingBuilder) -> None:
    c, target = b.c, some_value(b)
    if not _is_writable(b, target):
        if not (writable := [x for x in b.usable() if _is_writable(b, x)]):
            raise Redraw
        target = c.pick(writable)
    for _ in range(c.weighted({1: 45, 0: 35, 2: 16, 3: 4})):
        target = view(b, target)
    kind = c.weighted(_WRITTEN)
    if kind == "copy":
        dtype = c.pick(b.dtypes) if "cast" in b.ops and c.chance(10) else target.dtype
        source = b.operand(dtype, within(b, target.shape) if c.chance(25) else target.shape)
        b.write(Node("", _op(b, kind, source).name, (source.name,)), [source], target, OUT)
        return
    has_out = kind != "fill" and not b.differentiated and c.chance(20)
    x = b.operand(target.dtype, target.shape) if has_out else target
    node, args = _proposed(b, kind, x)
    is_first = node.among_scalars(node.args)[:1] == [target.name]
    b.write(node, args, target, IN_PLACE if is_first and not has_out else OUT)
