"""What several of JAX's entries share."""

from typing import Any

from shapefuzz.engine.numerics.dtypes import FLOAT32, DType
from shapefuzz.oracles.codegen.expressions import Operand, Translation
from shapefuzz.oracles.codegen.program import listed, literal


def scalar(dtype: DType, value: float) -> str:
    return f'np.array({literal(dtype, value)}, "{dtype}")'


def subscript(x: Operand, by_axis: dict[int, Any]) -> str:
    given = {axis % x.rank: item for axis, item in by_axis.items()}
    return f"[{listed(given.get(a, ':') for a in range(max(given) + 1)) if given else '...'}]"


def in_float32(entry: Translation) -> Translation:
    """For what JAX defines by a formula in the operands' dtype. In 16 bits each step of that
    rounds, whereas the engine's op stands for a kernel that works in float32.
    """

    def translate(y: Operand, *xs: Operand, **attrs: Any) -> object:
        if not y.dtype.is_half:
            return entry(y, *xs, **attrs)
        wide = (Operand(f'{x}.astype("float32")', FLOAT32, x.shape) for x in xs)
        return f'({entry(y, *wide, **attrs)}).astype("{y.dtype}")'

    return translate
