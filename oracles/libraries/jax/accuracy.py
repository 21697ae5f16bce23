"""The errors that JAX documents for its functions on the CPU, where they pass the engine's own.

The figures are those of the page "Numerical accuracy" in JAX's manual. JAX works `gelu` out from
`erfc`.
"""

from shapefuzz.engine.numerics.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, FLOATS
from shapefuzz.engine.numerics.rounding import Allowance

_ULP = {
    BFLOAT16: {
        "acos asin asinh atanh hypot": 1.5,
        "acosh log2 log10": 2,
        "sigmoid": 2.5,
        "exp2": 101,
    },
    FLOAT16: {
        "acos asin asinh atanh hypot log10": 1.5,
        "acosh log2 sigmoid": 2,
        "expm1": 2.5,
        "exp2": 14,
    },
    FLOAT32: {
        "acosh": 4.5,
        "tanh": 5,
        "atan": 5.5,
        "expm1": 6.5,
        "erf": 7,
        "sinh cosh": 25,
        "erfc gelu": 66,
        "exp2": 68.5,
    },
    FLOAT64: {"expm1": 4.5, "tanh": 7, "erfc gelu": 350, "sinh cosh": 496, "exp2": 719},
}
ALLOWANCES = (
    *(
        Allowance(tuple(ops.split()), (dtype,), ulp, 0, "JAX documents it for the CPU")
        for dtype, by_ops in _ULP.items()
        for ops, ulp in by_ops.items()
    ),
    Allowance(("elu", "selu", "celu"), FLOATS, 6.5, 0, "JAX documents it for their expm1"),
)
