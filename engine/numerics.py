"""How much rounding error a library is allowed. Allowances are data, each with its reason."""

from dataclasses import dataclass
from functools import cache
from math import inf

from shapefuzz.engine.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS, DType
from shapefuzz.engine.enclosure import Value, enclose


@dataclass(frozen=True)
class Allowance:
    ops: tuple[str, ...]
    dtypes: tuple[DType, ...]
    ulp: float
    absolute: float
    reason: str


_APPROXIMATED = ("exp", "log", "sqrt", "sin", "cos", "erf", "sigmoid", "tanh", "pow")
_SOFTMAXES = ("softmax", "log_softmax")
HALF, FULL = (FLOAT16, BFLOAT16), (FLOAT32, FLOAT64)

DEFAULT_ALLOWANCES = (
    Allowance(_APPROXIMATED, FULL, 4, 0, "the most that CUDA documents for any of them (powf)"),
    Allowance(_APPROXIMATED + _SOFTMAXES, HALF, 1, 0, "computed in float32, then rounded"),
    Allowance(("div", "floor_divide"), FLOATS, 2, 0, "may multiply by a rounded reciprocal"),
)


@dataclass(frozen=True, eq=False)
class Numerics:
    rounds_every_op: bool = False  # true of eager libraries: nothing is fused or kept wider
    orders_nan: bool = True  # false where max, argmax, sort and clamp of NaN are unspecified
    averages_nothing: bool = True  # false where the mean of no elements is unspecified
    overrides: tuple[Allowance, ...] = ()

    def allowance(self, op: str, dtype: DType) -> Allowance | None:
        entries = self.overrides + DEFAULT_ALLOWANCES
        return next((a for a in entries if op in a.ops and dtype in a.dtypes), None)


DEFAULT = Numerics()


class Rounding:
    """Turns the real-valued bounds of one op's result into an enclosure on its dtype's grid."""

    def __init__(self, numerics: Numerics, op: str, dtype: DType, nearest: bool) -> None:
        self.numerics, self.dtype = numerics, dtype
        self.nearest = nearest  # the result is certainly rounded to nearest before any use
        allowance = numerics.allowance(op, dtype)
        self.ulp = allowance.ulp if allowance else 0.0
        self.absolute = allowance.absolute if allowance else 0.0

    def exact(self, lo: float, hi: float, may_be_nan: bool = False) -> Value:
        dtype = self.dtype
        if self.nearest:
            return enclose(dtype.nearest(lo), dtype.nearest(hi), may_be_nan)
        return enclose(dtype.down(lo), dtype.up(hi), may_be_nan)

    def approximate(self, lo: float, hi: float, may_be_nan: bool = False) -> Value:
        """Widens by the allowance, and in float64 by 4 ULP more for Python's own libm."""
        dtype = self.dtype
        ulps = self.ulp + 4 if dtype.size == 8 else self.ulp
        if -inf < lo < inf:
            lo -= ulps * dtype.ulp(lo) + self.absolute
        if -inf < hi < inf:
            hi += ulps * dtype.ulp(hi) + self.absolute
        return self.exact(lo, hi, may_be_nan)


rounding_for = cache(Rounding)
