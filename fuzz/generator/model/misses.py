"""Near misses: one node differs from what a network has, in a way that a fusion must check."""

from collections.abc import Callable, Sequence
from typing import Any

from shapefuzz.engine.choices import Choices
from shapefuzz.engine.graph.case import Node
from shapefuzz.engine.graph.transform import expansion
from shapefuzz.engine.numerics.dtypes import INT64
from shapefuzz.engine.ops import DEFINITIONS, Op
from shapefuzz.engine.ops.attributes import Attribute, Integer, Word
from shapefuzz.engine.ops.base import Role
from shapefuzz.engine.ops.composite import EXPANDED
from shapefuzz.engine.ops.draft import Redraw, Var
from shapefuzz.engine.ops.tracer import Tracer
from shapefuzz.fuzz.generator.model.network import NetworkBuilder
from shapefuzz.fuzz.generator.profile import Profile

Miss = Callable[["ModelBuilder", Op, list[Var], dict[str, Any]], Var]


class ModelBuilder(NetworkBuilder):
    def __init__(self, c: Choices, profile: Profile) -> None:
        super().__init__(c, profile)
        self.exposed: list[Var] = []
        self._missed = {c.below(self.wanted) for _ in range(c.weighted({0: 4, 1: 5, 2: 1}))}
        self._is_missing = False

    def apply(self, op: str, args: Sequence[Var], **attrs: Any) -> Var:
        definition = DEFINITIONS[op]
        if definition.role in (Role.WEIGHS, Role.POOLS) and not self._is_missing:
            self._prefer_usual(definition, attrs)
        if EXPANDED in definition.spellings and self.c.chance(35):
            with self.attempt():
                return self._in_parts(definition, args, definition.complete(attrs))
        if len(self.nodes) in self._missed and not self._is_missing and args:
            self._is_missing = True
            try:
                for _ in range(4):
                    with self.attempt():
                        miss = self.c.weighted(_MISSES)
                        return miss(self, definition, list(args), definition.complete(attrs))
            finally:
                self._is_missing = False
        return super().apply(op, args, **attrs)

    def _prefer_usual(self, op: Op, attrs: dict[str, Any]) -> None:
        """An op draws its rare modes as often as its plain one, and no fusion takes those."""
        modes = [key for key, kind in op.attributes.items() if _is_mode(kind) and key in attrs]
        if any(attrs[key] != op.attributes[key].default for key in modes) and self.c.chance(80):
            raise Redraw

    def _in_parts(self, op: Op, args: Sequence[Var], attrs: dict[str, Any]) -> Var:
        """As nodes of the case, any of which may be the one that misses."""
        if op.has_several_results:
            raise Redraw
        known = {x.name: x for x in args}
        whole = Node("whole", op.name, tuple([x.name for x in args]), attrs)
        for part in expansion(whole, {x.name: x.type for x in args}, Tracer()):
            if part.args or part.attrs.get("shape") != ():
                operands = [known[name] for name in part.args]
                known[part.name] = self.apply(part.op, operands, **part.attrs)
            else:
                known[part.name] = self.number(part.attrs["dtype"], part.attrs["value"])
        return known[whole.name]

    def a_constant(self, args: Sequence[Var]) -> tuple[int, list[Any]]:
        """The place of an operand that is one, and its values."""
        constants = {x.name for x in self.inputs if x.constant}
        places = [i for i, x in enumerate(args) if x.name in constants]
        if not places:
            raise Redraw
        place = self.c.pick(places)
        return place, args[place].tensors[0].elements.all()


def _is_mode(kind: Attribute) -> bool:
    return isinstance(kind, Word) or (type(kind) is Integer and kind.default is None)


def _nearby(c: Choices, kind: Attribute, value: Any, rank: int) -> Any:
    if isinstance(kind, Word):
        return c.pick(kind.among)
    if isinstance(value, bool):
        return not value
    if isinstance(value, int) and kind.names_axes:
        return c.between(-rank, max(rank - 1, 0))
    if isinstance(value, int):
        return min(max(value + c.pick([1, -1]), INT64.min), INT64.max)
    if isinstance(value, float):
        return value * c.pick([0.5, 1.125, 16]) or 1.0
    if not isinstance(value, tuple) or not value:
        raise Redraw
    entries, i, j = list(value), c.below(len(value)), c.below(len(value))
    if entries[i] != entries[j]:
        entries[i], entries[j] = entries[j], entries[i]
    else:
        entries[i] = _nearby(c, kind, entries[i], rank)
    return tuple(entries)


def _other_attribute(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    if not attrs:
        raise Redraw
    key = b.c.pick(list(attrs))
    value = _nearby(b.c, op.attributes[key], attrs[key], args[0].rank)
    if value == attrs[key]:
        raise Redraw
    return b.apply(op.name, args, **{**attrs, key: value})


def _other_op(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    def kind(op: Op) -> object:
        return op.family, op.operands, op.result_dtype, op.attributes

    others = [name for name in b.ops if name != op.name and kind(DEFINITIONS[name]) == kind(op)]
    if not others:
        raise Redraw
    return b.apply(b.c.pick(others), args, **attrs)


def _swapped_operands(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    if len(args) < 2:
        raise Redraw
    i = b.c.below(len(args) - 1)
    args[i : i + 2] = args[i + 1], args[i]
    return b.apply(op.name, args, **attrs)


def _fed_operand(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    i, values = b.a_constant(args)
    args[i] = b.declare(b.input(args[i].dtype, args[i].shape, values), constant=False)
    return b.apply(op.name, args, **attrs)


def _other_value(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    (i, values), c = b.a_constant(args), b.c
    dtype, factor = args[i].dtype, c.pick([1 + 2**-3, 1 - 2**-7, 1 + 2**-12, 2, -1])
    moved = [(value * factor or 0.125) if dtype.is_float else value ^ 1 for value in values]
    if not all(map(dtype.holds, moved)):
        raise Redraw
    kept = c.pick([0, 0, len(values) - 1])  # a check may look at the first element alone
    args[i] = b.parameter(dtype, args[i].shape, dtype.store_all(values[:kept] + moved[kept:]))
    return b.apply(op.name, args, **attrs)


def _other_broadcast(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    if not op.broadcasts:
        raise Redraw
    i, values = b.a_constant(args)
    own, widest = args[i].shape, max((x.shape for x in args), key=len)
    axis = b.c.below(len(widest) or 1)
    along = (*widest[axis : axis + 1], *(1,) * (len(widest) - 1 - axis))
    shape = b.c.pick([along, along, widest, (), (1,) * (len(widest) + 1 - len(own)) + own])
    if shape == own:
        raise Redraw
    args[i] = b.parameter(args[i].dtype, shape, values)
    return b.apply(op.name, args, **attrs)


def _second_user(b: ModelBuilder, op: Op, args: list[Var], attrs: dict[str, Any]) -> Var:
    y = b.apply(op.name, args, **attrs)
    if b.c.chance(60):
        b.exposed.append(y)
    else:
        b.apply(b.c.pick(["neg", "flatten", "copy"]), [y])
    return y


_MISSES: dict[Miss, int] = {
    _other_attribute: 6,
    _other_op: 2,
    _swapped_operands: 2,
    _fed_operand: 2,
    _other_value: 3,
    _other_broadcast: 5,
    _second_user: 1,
}
