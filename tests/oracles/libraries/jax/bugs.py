"""JAX 0.12.2."""

from math import inf

from known_bugs import Bug, Library
from steps import has_nan, magnitude, nearest_zero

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
)

LIBRARY = Library(BUGS, surveyed=("jax",), cases=1, agreeing=1)
