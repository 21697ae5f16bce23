"""JAX 0.12.2."""

from math import inf

from known_bugs import Bug, Library
from steps import has_nan, is_empty, magnitude, nearest_zero

BUGS = (
    Bug(
        "Patches are taken by a convolution, which spreads NaN from an infinity",
        "jax-im2col-6d2fe646",
        ops="im2col",
        kinds="value",
        wording="is nan",
        when=lambda s: has_nan(s.x) or magnitude(s.x) == inf,
    ),
    Bug(
        "A float16 std narrows its variance before the root",
        "jax-std-10afb977",
        ops="std",
        kinds="value",
        when=lambda s: s.dtype == "float16" and (magnitude(s.y) > 255 or nearest_zero(s.y) < 2**-7),
    ),
    Bug(
        "A float64 attention takes its softmax in float32",
        "jax-attention-4222c2e2",
        ops="attention",
        kinds="value",
        when=lambda s: s.dtype == "float64",
    ),
    Bug(
        "Attention with no heads divides by zero",
        "jax-attention-94f008e1",
        ops="attention",
        kinds="error",
        wording="ZeroDivisionError",
        when=lambda s: is_empty(s.x),
    ),
    Bug(
        "XLA aborts on a convolution of a dilated input that is narrower than the kernel",
        "jax-jit-conv_transpose-926c5306",
        ops="conv_transpose conv",
        kinds="crash",
        when=lambda s: max(s.attrs["strides"] or [1]) > 1,
    ),
    Bug(
        "put_along_axis needs every size as an integer",
        "jax-jit-749f3ffd",
        ops="scatter scatter_elements scatter_value",
        kinds="error",
        wording="_DimExpr",
        when=lambda s: s.varies,
        only="jax:jit",
    ),
    Bug(
        "A wrapping pad repeats a list by a symbolic count",
        "jax-jit-8a0af48b",
        ops="border_pad",
        kinds="error",
        wording="and 'list'",
        when=lambda s: s.varies and s.attrs["mode"] == "wrap",
        only="jax:jit",
    ),
)

# Every case is compiled, so each op runs only until a telling case agrees.
LIBRARY = Library(BUGS, surveyed=("jax",), cases=0, agreeing=1)
