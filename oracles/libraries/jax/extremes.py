"""What JAX may do at the ends of a float's range, beyond flushing operands and results."""

from math import inf

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.numerics.dtypes import BFLOAT16, FLOAT32, FLOAT64
from shapefuzz.engine.numerics.enclosure import bounds
from shapefuzz.engine.numerics.rounding import Allowance
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.oracles.base import Values

_FLUSHED = BFLOAT16, FLOAT32, FLOAT64
# These compare with subnormals flushed, and then pass an operand on as it is.
_SELECTING = """remainder maximum minimum clamp relu leaky_relu prelu threshold max min sort
    max_pool running_extreme scatter scatter_elements scatter_nd index_reduce"""
AMONG_SUBNORMALS = tuple(
    Allowance(
        tuple(_SELECTING.split()),
        (dtype,),
        0,
        dtype.min_normal,
        "JAX counts no error between two numbers that are both below the least normal one",
        on_result=True,
    )
    for dtype in _FLUSHED
)


def has_subnormals(case: Case) -> bool:
    """Only an input can bring one in, since whatever computes one flushes it."""
    return any(
        0 < abs(value) < x.dtype.min_normal
        for x in case.inputs
        if x.dtype in _FLUSHED
        for value in (*x.fill.values, *dict(x.fill.markers).values())
    )


def leaves_the_range_inside(case: Case, values: Values) -> bool:
    """Whether an op of many steps has a result so small that flushing one of them would show, or
    is a `std` whose squares overflow, as they do in NumPy.
    """
    for node in case.nodes:
        op, y = DEFINITIONS[node.op], values[node.name]
        if op.is_elementwise or op.moves_data or y.dtype not in _FLUSHED or not y.whole:
            continue
        small = y.dtype.min_normal * 2**y.dtype.precision
        terms = values[node.args[0]].elements.count if node.op == "std" else 0
        for lo, hi, _ in (bounds(value) for value in y.elements.all() if value is not None):
            if 0 < lo < small or -small < hi < 0 or y.dtype.max < hi * hi * terms < inf:
                return True
    return False
