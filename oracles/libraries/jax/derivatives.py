"""Tells where JAX arranges a gradient so that it rounds outside the engine's enclosure."""

from shapefuzz.engine.graph.case import Case, Node
from shapefuzz.engine.graph.gradient import influenced
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.oracles.base import Values


def _scales_an_empty_sum(node: Node, values: Values) -> bool:
    """JAX sums the gradient of a broadcast operand before it multiplies by a factor of that
    operand. Broadcast to no elements, that may be 0 * inf.
    """
    counts = [values[name].elements.count for name in (node.name, *node.args)]
    return DEFINITIONS[node.op].is_elementwise and counts[0] == 0 and any(counts)


def is_arranged_otherwise(case: Case, values: Values) -> bool:
    if not case.gradients:
        return False
    # An element that loses to n scattered values gets g, less g / n for each, which is not quite 0.
    contested = [node.args[0] for node in case.nodes if node.attrs.get("reduce") in ("max", "min")]
    if contested and not influenced(case, values, case.gradients.wrt).isdisjoint(contested):
        return True
    return any(_scales_an_empty_sum(node, values) for node in case.nodes)
