"""The `fusion` family: graphs from which a compiler must make loops of its own.

Its faults lie where it fuses, reorders, tiles and vectorises: a value with several consumers, a
reduction over a computed and permuted operand, an index that is itself computed, and an axis a
little longer or shorter than a vector or than the limit of unrolling.
"""

from collections.abc import Callable
from functools import cache, partial

from shapefuzz.engine.choices import Choices
from shapefuzz.engine.numerics.dtypes import INT64, DType
from shapefuzz.engine.ops import DEFINITIONS, Op
from shapefuzz.engine.ops.draft import Extent, Extents, Redraw, Var, least
from shapefuzz.fuzz.generator.builder import Builder, Built
from shapefuzz.fuzz.generator.growth import dtype_pool, op_pool
from shapefuzz.fuzz.generator.profile import Profile
from shapefuzz.fuzz.generator.promoting import promote

_SIZES = {2: 8, 3: 10, 4: 5, 5: 7, 7: 4, 8: 5, 9: 6, 1: 3, 15: 2, 16: 5, 17: 6, 19: 2}
_SIZES |= {32: 2, 33: 3, 64: 1, 67: 2}
_KINDS: dict[str, Callable[[Op], bool]] = {
    "pointwise": lambda op: op.is_elementwise,
    "cheap": lambda op: op.family == "elementwise",
    "view": lambda op: op.is_view,
    "movement": lambda op: op.moves_data and not op.is_view,
    "reduction": lambda op: op.family in ("reduction", "along_axis", "statistics", "scans"),
    "indexing": lambda op: op.index_operand is not None or op.updates,
    "any": lambda op: True,
}


@cache
def _pool(profile: Profile, kind: str, dtype: DType, rank: int) -> list[str]:
    return [op for op in op_pool(profile, dtype, rank) if _KINDS[kind](DEFINITIONS[op])]


class FusionBuilder(Builder):
    constants, exposures = 12, 20

    def __init__(self, c: Choices, profile: Profile) -> None:
        super().__init__(c, profile, moderate=c.chance(85))
        self.room = c.pick([40, 72, 150, 300])
        self.wanted = c.between(max(profile.min_ops, min(3, profile.max_ops)), profile.max_ops)

    def size(self, room: int | None = None) -> int:
        room = self.room if room is None else room
        return self.c.weighted({n: weight for n, weight in _SIZES.items() if n <= max(room, 2)})

    def indices(self, shape: Extents, extent: Extent, *, wide: bool = False) -> Var:
        """Often brought into range by the graph itself."""
        if len(self.nodes) + 1 >= self.profile.max_ops or not least(extent) or self.c.chance(35):
            return super().indices(shape, extent, wide=wide)
        raw = self.operand(INT64, shape)
        if self.c.chance(50):
            return self.apply("clamp", [raw], min=0, max=least(extent) - 1)
        return self.apply("remainder", [raw, self.parameter(INT64, (), [least(extent)])])


def _follow(kind: str, b: FusionBuilder, x: Var) -> None:
    pool = _pool(b.profile, kind, x.dtype, x.rank)
    if not pool:
        raise Redraw
    b.rules[b.c.pick(pool)].draw(b, x)


def _join(b: FusionBuilder, x: Var) -> None:
    """With an earlier value, if the two broadcast."""
    other = b.c.pick([other for other in b.usable() if other.dtype is x.dtype])
    b.apply(b.c.pick(["add", "sub", "mul", "maximum"]), b.either_order(x, other))


_SHARES = {"pointwise": 8, "cheap": 16, "view": 16, "movement": 10, "reduction": 22}
_STEPS: dict[Callable[[FusionBuilder, Var], None], int] = {
    **{partial(_follow, kind): n for kind, n in (_SHARES | {"indexing": 10, "any": 8}).items()},
    _join: 12,
}


def fusion(c: Choices, profile: Profile) -> Built:
    if profile.catalogue.version == 1:  # it is released without this family
        raise Redraw
    b = FusionBuilder(c, profile)
    b.input(c.pick(dtype_pool(profile)), b.shape(c.weighted({2: 50, 3: 25, 1: 15, 4: 10})))
    for _ in range(6 * b.wanted):
        if len(b.nodes) >= b.wanted:
            break
        x = c.pick(b.usable()) if c.chance(22) else b.usable()[-1]
        with b.attempt():
            (promote if b.promotions and c.chance(10) else c.weighted(_STEPS))(b, x)
    if len(b.nodes) < profile.min_ops:
        raise Redraw
    return b.built()
