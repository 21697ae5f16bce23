"""Einsum: sums of products over axes that are named by letters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from string import ascii_letters
from typing import Any, NamedTuple

from shapefuzz.engine.errors import CaseError, quoted
from shapefuzz.engine.graph import dims
from shapefuzz.engine.graph.dims import MAX_RANK, Dim, Type
from shapefuzz.engine.numerics import accumulate
from shapefuzz.engine.numerics.dtypes import INT64, NUMBERS
from shapefuzz.engine.numerics.enclosure import Value
from shapefuzz.engine.ops.attributes import Attribute
from shapefuzz.engine.ops.base import Attrs, Op, Result, Shares, define
from shapefuzz.engine.ops.draft import Draft, Extent, Var
from shapefuzz.engine.ops.movement import MATRIX
from shapefuzz.engine.ops.traced import Traced
from shapefuzz.engine.values.tensor import Computed, Elements, Strided, Tensor

_DOTS = "..."
_TERM = rf"[a-zA-Z]{{0,{MAX_RANK}}}(\.\.\.[a-zA-Z]{{0,{MAX_RANK}}})?"
_EQUATION = re.compile(rf"{_TERM}(,{_TERM}){{0,2}}(->{_TERM})?")


class Equation(Attribute):
    """Only letters, commas, dots and an arrow pass, since it is written into programs."""

    wording = "equation"

    def read(self, data: Mapping[str, Any], key: str) -> str:
        text = data[key]
        if not isinstance(text, str) or not _EQUATION.fullmatch(text := text.replace(" ", "")):
            raise CaseError(f'{key}: expected the likes of "ij,jk->ik", not {quoted(data[key])}')
        return text

    def simpler(self, value: str, rank: int) -> Iterator[str]:
        yield value.replace(_DOTS, "")
        yield from (value.replace(letter, "") for letter in sorted(set(value) & set(ascii_letters)))


class Labels(NamedTuple):
    """A letter for each axis of each operand and of the result."""

    operands: list[str]
    result: str

    def __str__(self) -> str:
        return f"{','.join(self.operands)}->{self.result}"


def _on_labels(x: Tensor, own: str, labels: str, sizes: Mapping[str, Any]) -> Strided:
    """`x` with an axis for each of `labels`. A letter that it has twice walks a diagonal."""
    view = x.view()
    axes = [(label, stride) for label, n, stride in zip(own, view.shape, view.strides) if n != 1]
    strides = tuple(sum(stride for had, stride in axes if had == label) for label in labels)
    return Strided(view.base, tuple(sizes[label] for label in labels), strides, view.offset)


@define
class Einsum(Op):
    """Multiplies the operands with their axes matched by letter, and sums over the letters that the
    result lacks. Without an arrow, the result has the letters that occur once, in order. `...`
    stands for the other axes. Unless it is a plain sum or product of matrices, a float result is
    undefined where some grouping of the factors could overflow or be NaN.
    """

    operands, arity, dtypes = "a[, b[, c]]", (1, 2, 3), NUMBERS
    attributes = {"equation": Equation()}
    constraints = (
        "There is a term for each operand, with a label for each of its axes.",
        "The result's letters are distinct, and each occurs in an operand.",
        "Axes with one letter are equal within an operand, and broadcast between operands.",
    )
    example = [MATRIX, [1, 0, 2]], {"equation": "ij,j->i"}
    ranks = range(5)

    def may_share(self, args: Sequence[Type], result: Type) -> bool:
        return len(args) == 1

    def labels(self, equation: str, ranks: Sequence[int]) -> Labels:
        """With spare letters in place of the dots."""
        left, arrow, result = equation.partition("->")
        terms = left.split(",")
        self.require(len(terms) == len(ranks), 1)
        hidden = [rank - len(term.replace(_DOTS, "")) for term, rank in zip(terms, ranks)]
        spare = "".join(letter for letter in ascii_letters if letter not in equation)
        self.require(all(n == 0 or (n > 0 and _DOTS in t) for t, n in zip(terms, hidden)), 1)
        self.require(max(hidden) <= len(spare), 1)
        spare = spare[: max(hidden)]
        if not arrow:
            result = _DOTS + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
        terms = [term.replace(_DOTS, spare[len(spare) - n :]) for term, n in zip(terms, hidden)]
        result = result.replace(_DOTS, spare)
        self.require(len(set(result) & set("".join(terms))) == len(result), 2)
        return Labels(terms, result)

    def sizes(self, labels: Labels, xs: Sequence[Any]) -> dict[str, Any]:
        sizes: dict[str, Dim] = {}
        for term, x in zip(labels.operands, xs):
            for label, dim in zip(term, x.shape):
                self.require(dims.may_equal(dim, x.shape[term.index(label)]), 3)
                both: Any = dims.broadcast((sizes.get(label, 1),), (dim,))
                self.require(both, 3)
                [sizes[label]] = both
        return sizes

    def infer(self, *xs: Type, equation: str) -> Type:
        labels = self.labels(equation, [len(x.shape) for x in xs])
        sizes = self.sizes(labels, xs)
        return Type(xs[0].dtype, tuple(sizes[label] for label in labels.result))

    def evaluate(self, result: Result, *xs: Tensor, equation: str) -> Elements:
        labels, r = self.labels(equation, [len(x.shape) for x in xs]), result.rounding
        sizes = self.sizes(labels, xs)
        summed = "".join(label for label in sizes if label not in labels.result)
        length, pairs = prod(sizes[label] for label in summed), list(zip(xs, labels.operands))
        views = [_on_labels(x, own, labels.result + summed, sizes) for x, own in pairs]
        # Where an operand lacks a summed axis, a library may take it out of that sum.
        reached = [prod(dict(zip(own, x.shape)).get(c, 1) for c in summed) for x, own in pairs]
        is_plain = len(xs) < 3 and set(reached) == {length}

        def element(i: int, *sources: Elements) -> Value:
            factors = [source[i * length : (i + 1) * length] for source in sources]
            if len(factors) == 1:
                return accumulate.total(r, factors[0])
            if is_plain:
                return accumulate.dot(r, *factors)
            if not length and r.dtype.is_float:
                return 0.0, 0.0, True  # an empty sum may yet be multiplied by an infinity
            return accumulate.regrouped(r, factors, r.dtype.store(0))

        return Computed(result.size, element, *views, reads=len(xs) * length)

    def gradient(self, dy: Traced, y: Traced, *xs: Traced, equation: str) -> Shares:
        labels = self.labels(equation, [len(x.shape) for x in xs])
        return [_share(dy, xs, labels, place) for place in range(len(xs))]

    def without_axis(self, attrs: Attrs, axis: int, rank: int) -> Attrs:
        first = re.split("[,-]", attrs["equation"])[0]
        letter = first[axis : axis + 1] if _DOTS not in first else ""
        return {"equation": attrs["equation"].replace(letter, "")}

    def draw(self, d: Draft, x: Var) -> Var:
        c = d.c
        unused, extents = c.shuffled("ijkbmnAZ" + "cdefgh"), dict[str, Extent]()

        def named(extent: Extent) -> str:
            extents[letter := unused.pop()] = extent
            return letter

        hidden = c.between(0, x.rank) if c.chance(25) else None
        own = ""
        for extent in x.shape[hidden or 0 :]:
            twins = [letter for letter in own if extents[letter] == extent]
            own += c.pick(twins) if twins and c.chance(35) else named(extent)
        terms, operands = [own if hidden is None else _DOTS + own], [x]
        for _ in range(c.weighted({1: 6, 0: 2, 2: 2})):
            new = [named(d.extent(4)) for _ in range(c.pick([1, 1, 0, 2]))]
            term = "".join(c.shuffled(sorted({*c.subset(list(extents), 60), *new}))[:4])
            shape = tuple(1 if c.chance(5) else extents[letter] for letter in term)
            if hidden is not None and c.chance(60):
                term, shape = _DOTS + term, (*d.partner(x.shape[:hidden]), *shape)
            terms.append(term)
            operands.append(d.operand(x.dtype, shape, moderate=True))
        left = ",".join(terms)
        kept = [a for a in extents if a in left and c.chance(75 if left.count(a) == 1 else 30)]
        result = c.shuffled([*kept, *([] if hidden is None else [_DOTS])])
        equation = left if c.chance(20) else f"{left}->{''.join(result)}"
        return d.apply(self.name, operands, equation=equation)


def _share(dy: Traced, xs: Sequence[Traced], labels: Labels, place: int) -> Traced:
    """The gradient of one operand: an einsum of all the rest, laid on that operand's diagonals."""
    x, own = xs[place], labels.operands[place]
    sizes = dict(zip(own, x.shape))
    operands = [dy, *dims.without(xs, place)]
    terms = [labels.result, *dims.without(labels.operands, place)]
    kept = "".join(c for c, size in sizes.items() if size != 1 and c in "".join(terms))
    sums = dy("einsum", *operands[1:], equation=str(Labels(terms, kept)))
    lengths = dict(zip(kept, sums.shape))
    shape = tuple(lengths.get(c, 1) if own.index(c) == a else 1 for a, c in enumerate(own))
    share = sums("reshape", shape=shape)("expand", shape=x.shape)
    for axis, label in enumerate(own):
        if (first := own.index(label)) != axis:
            on_diagonal = _coordinates(x, first)("equal", _coordinates(x, axis))
            share = on_diagonal("where", share, share.filled(0))
    return share


def _coordinates(x: Traced, axis: int) -> Traced:
    shape = tuple(size if a == axis else 1 for a, size in enumerate(x.shape))
    return x.tracer.constant(INT64, shape, range(x.shape[axis]))
