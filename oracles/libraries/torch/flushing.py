"""oneDNN's gelu narrows to bfloat16 as x86 does, which flushes a subnormal result to zero."""

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.memory import as_made
from shapefuzz.engine.numerics.dtypes import BFLOAT16
from shapefuzz.engine.numerics.enclosure import Value, bounds, holds
from shapefuzz.engine.ops.composite import EXPANDED
from shapefuzz.oracles.base import Values


def _is_lost(value: Value) -> bool:
    if holds(value, 0):
        return False
    lo, hi, _ = bounds(value)
    return bool(lo < BFLOAT16.min_normal and hi > -BFLOAT16.min_normal)


def may_flush(case: Case, values: Values) -> bool:
    results = [
        as_made(values, n.name) for n in case.nodes if n.op == "gelu" and n.spelling != EXPANDED
    ]
    return any(
        y.dtype is BFLOAT16 and y.whole and any(map(_is_lost, y.elements.all())) for y in results
    )
