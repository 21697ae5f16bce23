"""Element values and memory layouts for inputs."""

import math
from collections.abc import Callable
from typing import Any

from shapefuzz.engine.case import DENSE, Layout
from shapefuzz.engine.dtypes import BOOL, DType
from shapefuzz.fuzz.generator.choices import Choices, Seeded

Draw = Callable[[Choices, DType], Any]


def _bell(c: Choices, dtype: DType) -> float:
    """Nearly Gaussian, with a full significand, and made without libm so that it never varies."""
    bits = c.below(2**90)
    return ((bits >> 60) + (bits >> 30) % 2**30 + bits % 2**30) / 2**29 - 3 + bits % 2**23 / 2**52


def _eighths(c: Choices, dtype: DType) -> float:
    return c.between(-32, 32) / 8


def _few(c: Choices, dtype: DType) -> float:
    return c.between(-2 if dtype.min else 0, 3)


def _scaled(c: Choices, dtype: DType) -> float:
    return math.ldexp(_bell(c, dtype), c.between(-8, 8))


def _widely_scaled(c: Choices, dtype: DType) -> float:
    return math.ldexp(_bell(c, dtype), c.between(-12, 12) * (1 if dtype.max < 2**16 else 2))


def _any_float(c: Choices, dtype: DType) -> float:
    top = math.frexp(dtype.max)[1]
    return math.ldexp(_bell(c, dtype), c.between(-top - dtype.precision + 4, top - 2))


def special_float(c: Choices, dtype: DType) -> float:
    sizes = [0.0, 1.0, 0.5, 2.0, math.inf, math.inf, math.nan, math.nan, dtype.max, dtype.tiny]
    sizes += [dtype.min_normal, 2.0**dtype.precision, 100.0, 1 + dtype.ulp(1.0)]
    return c.pick(sizes) * c.pick([1, -1])


def _sometimes_special(c: Choices, dtype: DType) -> float:
    return special_float(c, dtype) if c.chance(25) else _eighths(c, dtype)


def _small_integer(c: Choices, dtype: DType) -> int:
    return c.between(max(-9, dtype.min), 9)


def _any_integer(c: Choices, dtype: DType) -> int:
    """Of any length in bits, so that values past 2^24 and 2^53 are common."""
    value = c.below(1 << c.between(1, int(dtype.max).bit_length()))
    return -value if dtype.min and c.chance(50) else value


def _edge_integer(c: Choices, dtype: DType) -> int:
    powers = [2**bits for bits in (0, 7, 8, 11, 15, 16, 24, 31, 32, 53) if 2**bits < dtype.max]
    edges = [*powers, *(-power for power in powers), dtype.max, dtype.min]
    return int(min(max(c.pick(edges) + c.between(-1, 1), dtype.min), dtype.max))


def _close_integers(c: Choices, dtype: DType) -> Draw:
    """Large neighbours, which only an exact comparison tells apart."""
    centre = _edge_integer(c, dtype)
    return lambda c, dtype: min(max(centre + c.between(-2, 2), dtype.min), dtype.max)


_FLOAT_STYLES: dict[Draw, int] = {
    _eighths: 24,
    _bell: 42,
    _few: 8,
    _scaled: 8,
    _any_float: 8,
    _sometimes_special: 10,
}
_MODERATE_STYLES: dict[Draw, int] = {_eighths: 25, _bell: 65, _few: 10}
_HARSH_STYLES: dict[Draw, int] = {
    _bell: 25,
    _widely_scaled: 25,
    _any_float: 20,
    _sometimes_special: 30,
}
_HARSH_INTEGER_STYLES: dict[Draw, int] = {_small_integer: 20, _any_integer: 40, _edge_integer: 40}
_INTEGER_STYLES: dict[Draw, int] = {
    _small_integer: 45,
    _few: 15,
    _any_integer: 30,
    _edge_integer: 10,
}


def draw_values(
    c: Choices,
    dtype: DType,
    count: int,
    *,
    moderate: bool = False,
    harsh: bool = False,
    positive: bool = False,
) -> tuple[Any, ...]:
    """Values in one style. `moderate` ones keep sums and products far from overflow."""
    if dtype is BOOL:
        share = c.pick([50, 50, 50, 10, 90, 0, 100])
        style: Draw = lambda c, dtype: c.chance(share)  # noqa: E731
    elif dtype.is_float:
        style = c.weighted(
            _MODERATE_STYLES if moderate else _HARSH_STYLES if harsh else _FLOAT_STYLES
        )
    elif moderate:
        style = _small_integer if dtype.size > 1 else _few
    else:
        styles = _HARSH_INTEGER_STYLES if harsh else _INTEGER_STYLES
        style = _close_integers(c, dtype) if c.chance(15 if harsh else 8) else c.weighted(styles)
    if count > 16:  # one choice stands for a long list, which Hypothesis could not hold
        c = Seeded(c.below(2**32))
    values = [style(c, dtype) for _ in range(count)]
    if positive:
        values = [min(abs(value), dtype.max) if value == value else value for value in values]
    return tuple(map(dtype.store, values))


def draw_layout(c: Choices, rank: int, *, harsh: bool = False) -> Layout:
    if not c.chance(65 if harsh else 30):
        return DENSE
    axes = range(rank)
    order = tuple(c.shuffled(axes)) if c.chance(55) else ()
    steps = tuple(c.pick([1, 2, 2, 3]) for _ in axes) if rank <= 4 and c.chance(50) else ()
    return Layout(
        order if order != tuple(axes) else (),
        steps if max(steps, default=1) > 1 else (),
        c.between(1, 9) if c.chance(30) else 0,
        tuple(c.subset(axes, 50)) if c.chance(25) else (),
    )
