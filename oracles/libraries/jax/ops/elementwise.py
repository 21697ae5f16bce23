"""JAX's arithmetic, functions of one element and activations."""

from typing import Any

from shapefuzz.engine.numerics.dtypes import DType
from shapefuzz.engine.ops.activations import SELU_ALPHA, SELU_GAMMA
from shapefuzz.oracles.codegen.expressions import (
    Call,
    Entries,
    Operand,
    Translation,
    call,
    calls,
    in_parts,
)
from shapefuzz.oracles.codegen.program import literal
from shapefuzz.oracles.libraries.jax.ops.phrases import in_float32

_SAME_NAME = """add maximum minimum remainder fmod equal not_equal less less_equal
    logical_and logical_or logical_xor logical_not abs floor ceil round trunc sign exp exp2 expm1
    log log2 log10 log1p sqrt square reciprocal sin cos tan sinh cosh tanh hypot isnan isfinite
    bitwise_and bitwise_or bitwise_xor bitwise_not left_shift right_shift where"""
_RENAMED = {
    "sub": "jnp.subtract",
    "mul": "jnp.multiply",
    "div": "jnp.divide",
    "pow": "jnp.power",
    "neg": "jnp.negative",
    "clamp_between": "jnp.clip",
    **{op: f"jnp.arc{op[1:]}" for op in "asin acos atan asinh acosh atanh atan2".split()},
    **{op: f"lax.{op}" for op in ("erf", "erfc", "rsqrt")},
    **{op: f"nn.{op}" for op in ("relu", "sigmoid", "silu", "glu")},
    "softsign": "nn.soft_sign",
}
_OPERATORS = """add + sub - mul * div / remainder % pow ** equal == not_equal !=
    less < less_equal <= logical_and & logical_or | logical_xor ^ bitwise_and & bitwise_or |
    bitwise_xor ^ left_shift << right_shift >>""".split()


def _formula(text: str) -> Translation:
    """Its fields are the operands by place, and the attributes as numbers of the dtype."""
    return lambda y, *xs, **attrs: text.format(
        *xs, **{key: literal(xs[0].dtype, value) for key, value in attrs.items()}
    )


def _with_numbers(function: str) -> Translation:
    def translate(y: Operand, x: Operand, **attrs: float | None) -> Call:
        given = {key: literal(x.dtype, value) for key, value in attrs.items() if value is not None}
        return Call(function, x, **given)

    return translate


def _trunc_divide(y: Operand, a: Operand, b: Operand) -> str:
    if y.dtype.is_float:
        return f"jnp.trunc({a} / {b})"
    return f"lax.div(*jnp.broadcast_arrays({a}, {b}))"


def _isinf(y: Operand, x: Operand, *, detect_negative: bool, detect_positive: bool) -> str:
    if detect_negative != detect_positive:
        return f"jnp.is{'neg' if detect_negative else 'pos'}inf({x})"
    return f"jnp.isinf({x})" if detect_positive else f"jnp.zeros_like({x}, bool)"


def _cast(y: Operand, x: Operand, *, to: DType) -> str:
    return f'{x}.astype("{to}")'


def _times(factor: float, x: object) -> str:
    return str(x) if factor == 1 else f"{float(factor)} * {x}"


def _elu(y: Operand, x: Operand, *, alpha: float, scale: float, input_scale: float) -> str:
    if input_scale == 1:
        return _times(scale, f"nn.elu({x}, {float(alpha)})")
    below = f"jnp.expm1({_times(input_scale, f'jnp.where({x} > 0, 0, {x})')})"
    return f"jnp.where({x} > 0, {_times(scale, x)}, {_times(scale * alpha, below)})"


def _selu(y: Operand, x: Operand, *, alpha: float, gamma: float) -> str:
    if (alpha, gamma) == (SELU_ALPHA, SELU_GAMMA):
        return f"nn.selu({x})"
    return _elu(y, x, alpha=alpha, scale=gamma, input_scale=1)


def _softplus(y: Operand, x: Operand, *, beta: float, threshold: float | None) -> str:
    scaled = _times(beta, x)
    curve = f"nn.softplus({scaled})" + f" / {float(beta)}" * (beta != 1)
    if threshold is None and beta == 1:
        return curve
    # Above 40 the curve is `x` in any dtype, and the product may overflow.
    return f"jnp.where({scaled} > {40 if threshold is None else threshold}, {x}, {curve})"


def _hardsigmoid(y: Operand, x: Operand, *, alpha: float, beta: float) -> str:
    if (alpha, beta) == (1 / 6, 0.5):
        return f"nn.hard_sigmoid({x})"
    return f"jnp.clip({_times(alpha, x)} + {float(beta)}, 0, 1)"


def _gelu(y: Operand, x: Operand, **attrs: Any) -> Call:
    return Call("nn.gelu", x, approximate=attrs["approximate"] == "tanh")


_IN_STEPS: dict[str, Translation] = {
    **calls("nn.{}".format, "log_sigmoid mish"),
    **calls("jnp.{}".format, "logaddexp floor_divide"),
    "leaky_relu": _formula("nn.leaky_relu({}, {alpha})"),
    "celu": _with_numbers("nn.celu"),
    "elu": _elu,
    "selu": _selu,
    "softplus": _softplus,
    "hardsigmoid": _hardsigmoid,
    "hardswish": call("nn.hard_swish"),
    "gelu": _gelu,
}
ENTRIES: Entries = {
    **calls("jnp.{}".format, _SAME_NAME),
    **{op: call(function) for op, function in _RENAMED.items()},
    **{
        f"{op}/operator": _formula(f"{{}} {sign} {{}}")
        for op, sign in zip(_OPERATORS[::2], _OPERATORS[1::2])
    },
    **{op: in_float32(entry) for op, entry in _IN_STEPS.items()},
    **in_parts("swish"),
    "less/mirrored": _formula("jnp.greater({1}, {0})"),
    "less_equal/mirrored": _formula("jnp.greater_equal({1}, {0})"),
    "clamp": _with_numbers("jnp.clip"),
    "nan_to_num": _with_numbers("jnp.nan_to_num"),
    "cast": _cast,
    "isinf": _isinf,
    "trunc_divide": _trunc_divide,
    "frac": _formula("{0} - jnp.trunc({0})"),
    "add_scaled": _formula("{} + {alpha} * {}"),
    "sub_scaled": _formula("{} - {alpha} * {}"),
    "addcmul": _formula("{} + {value} * {} * {}"),
    "addcdiv": _formula("{} + {value} * {} / {}"),
    "lerp": _formula("{0} + {2} * ({1} - {0})"),
    "prelu": _formula("nn.leaky_relu({}, {})"),
    "threshold": _formula("jnp.where({0} <= {threshold}, {value}, {0})"),
}
