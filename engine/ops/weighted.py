"""Weighted and bounded: arithmetic that a library does in one kernel. The operands broadcast."""

from typing import Any

from shapefuzz.engine.graph import dims
from shapefuzz.engine.graph.dims import Type
from shapefuzz.engine.numerics import piecewise
from shapefuzz.engine.numerics.arithmetic import add, div, mul, sub
from shapefuzz.engine.numerics.dtypes import FLOATS, NUMBERS
from shapefuzz.engine.numerics.enclosure import Value, hull
from shapefuzz.engine.numerics.rounding import BY_RECIPROCAL, Rounding
from shapefuzz.engine.ops.base import Shares, define
from shapefuzz.engine.ops.coefficients import HELD, Coefficient, WithCoefficients
from shapefuzz.engine.ops.composite import Composite
from shapefuzz.engine.ops.draft import Draft, Var
from shapefuzz.engine.ops.elementwise import Binary
from shapefuzz.engine.ops.promotion import ARITHMETIC, OF_TENSORS, SUBTRACTION
from shapefuzz.engine.ops.traced import Traced

_FACTOR = Coefficient(1, among=(2, 1, -1, 0, 3, -3, 0.5, -0.125, 0.1))


class WeightedSum(WithCoefficients):
    constraints = (*Binary.constraints, HELD)
    dtypes, broadcasts = NUMBERS, True

    def draw(self, d: Draft, x: Var) -> Var:
        others = [d.operand(x.dtype, d.partner(x.shape)) for _ in range(self.arity[0] - 1)]
        return d.apply(self.name, d.c.shuffled([x, *others]), **self.drawn_attributes(d, x))


class ScaledSum(WeightedSum):
    operands, arity = "a, b", (2,)
    attributes = {"alpha": _FACTOR}
    example = [[1, 2], 10], {"alpha": 3}


def _add_scaled(r: Rounding, a: Value, b: Value, *, alpha: Value) -> Value:
    term = mul(r.outward, b, alpha)
    return None if term is None else add(r.outward, a, term)


@define
class AddScaled(ScaledSum):
    """`a + alpha * b`. Signed overflow is undefined, and uint8 wraps."""

    scalar, promotion = _add_scaled, ARITHMETIC

    def gradient(self, dy: Traced, y: Traced, a: Traced, b: Traced, *, alpha: float) -> Shares:
        return [dy, dy * alpha]


def _sub_scaled(r: Rounding, a: Value, b: Value, *, alpha: Value) -> Value:
    term = mul(r.outward, b, alpha)
    return None if term is None else sub(r.outward, a, term)


@define
class SubScaled(ScaledSum):
    """`a - alpha * b`. Signed overflow is undefined, and uint8 wraps."""

    scalar, promotion = _sub_scaled, SUBTRACTION

    def gradient(self, dy: Traced, y: Traced, a: Traced, b: Traced, *, alpha: float) -> Shares:
        return [dy, -dy * alpha]


class ScaledTerm(WeightedSum):
    operands, arity = "x, a, b", (3,)
    attributes = {"value": _FACTOR}
    example = [[1.0, 2.0], 3.0, 4.0], {"value": 2}


def _addcmul(r: Rounding, x: Value, a: Value, b: Value, *, value: Value) -> Value:
    w = r.stepwise
    orders = [(mul(w, value, a), b), (mul(w, a, b), value)]
    term = hull(None if first is None else mul(w, first, last) for first, last in orders)
    return None if term is None else r.stored(add(w, x, term))


@define
class Addcmul(ScaledTerm):
    """`x + value * a * b`, where `value` is applied first or last."""

    scalar = _addcmul

    def gradient(
        self, dy: Traced, y: Traced, x: Traced, a: Traced, b: Traced, *, value: float
    ) -> Shares:
        return [dy, dy * (b * value), dy * (a * value)]


def _addcdiv(r: Rounding, x: Value, a: Value, b: Value, *, value: Value) -> Value:
    w = r.stepwise
    return r.stored(add(w, x, hull([div(w, mul(w, value, a), b), mul(w, value, div(w, a, b))])))


@define
class Addcdiv(ScaledTerm):
    """`x + value * a / b`, where `value` is applied first or last."""

    scalar, dtypes, allowances = _addcdiv, FLOATS, (BY_RECIPROCAL,)
    approximates_a_step = True

    def gradient(
        self, dy: Traced, y: Traced, x: Traced, a: Traced, b: Traced, *, value: float
    ) -> Shares:
        return [dy, dy * (b("reciprocal") * value), -dy * (a * value / (b * b))]


@define
class Lerp(WeightedSum):
    """`a + weight * (b - a)`. From a weight of ±0.5 outwards it may be worked back from `b`."""

    scalar, dtypes = piecewise.lerp, FLOATS
    operands, arity = "a, b, weight", (3,)
    constraints = Binary.constraints
    example = [2.0, 10.0, [0.0, 0.25, 1.0]], {}

    def gradient(self, dy: Traced, y: Traced, a: Traced, b: Traced, weight: Traced) -> Shares:
        return [dy * (1 - weight), dy * weight, dy * (b - a)]


@define
class ClampBetween(Composite):
    """`minimum(maximum(x, min), max)`: a `clamp` whose bounds are tensors."""

    operands, arity, dtypes = "x, min, max", (3,), NUMBERS
    constraints = Binary.constraints
    example = [[-5, 1, 5], 0, [3, 3, 4]], {}
    broadcasts, weight, promotion = True, 1, OF_TENSORS

    def admit(self, *xs: Type, **attrs: Any) -> None:
        self.require(dims.broadcast(*[x.shape for x in xs]) is not None, 1)

    def expand(self, x: Traced, least: Traced, most: Traced) -> Traced:
        return x("maximum", least)("minimum", most)

    def draw(self, d: Draft, x: Var) -> Var:
        shapes = [(), ()] if d.c.chance(35) else [d.partner(x.shape), d.partner(x.shape)]
        return d.apply(self.name, [x, *(d.operand(x.dtype, shape) for shape in shapes)])


@define
class NanToNum(WithCoefficients):
    """Replaces NaN and the infinities. By default an infinity becomes the last finite number."""

    scalar = piecewise.nan_to_num
    attributes = {
        "nan": Coefficient(0, among=(0, 1, -2.5, 0.1)),
        "posinf": Coefficient(None, among=(0, 100, -1), omitted=50),
        "neginf": Coefficient(None, among=(0, -100, 1), omitted=50),
    }
    example = [[1.5, "inf", "nan"]], {"posinf": 9}

    def gradient(self, dy: Traced, y: Traced, x: Traced, **attrs: Any) -> Shares:
        return [x("isfinite")("where", dy, dy.filled(0))]
