"""Which edge conditions a case meets, in all and for each op."""

import math
from collections.abc import Iterator, Mapping, Sequence

from shapefuzz.engine.case import Case, Input, Node
from shapefuzz.engine.dims import Range, Type, is_wildcard
from shapefuzz.engine.infer import infer, valid_nodes
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.ops.elementwise import Binary
from shapefuzz.engine.tensor import Tensor
from shapefuzz.oracles.footprint import RESHAPES, VIEWS, is_abstract

CONDITIONS = {
    "single_input_concat": "a concat of one operand",
    "many_inputs": "five or more operands",
    "repeated": "one value as two operands",
    "empty": "an operand or result with no elements",
    "rank_0": "an operand of rank 0",
    "high_rank": "an operand of rank 5 or more",
    "broadcast": "operands of different shapes that broadcast",
    "broadcast_0": "a size of 1 broadcast to 0",
    "negative_axis": "an axis counted from the end",
    "vector_tail": "an axis one longer or shorter than a multiple of 8",
    "nothing_to_do": "a result with the type and elements of its first operand",
    "vector_matmul": "a matmul operand of rank 1",
    "transposed": "an input whose axes are in another order in memory",
    "stepped": "an input with gaps",
    "offset": "an input that starts inside its memory",
    "stride_0": "an input that repeats elements by a stride of 0",
    "constant": "an operand that is baked in",
    "computed": "an operand that is another node",
    "tie": "an input with equal elements",
    "extreme": "an input at the end of its dtype's range",
    "nan": "an input with NaN",
    "infinity": "an input with an infinity",
    "over_2_31": "an operand or result of more than 2^31 elements",
    "over_2_32": "an operand or result of more than 2^32 elements",
    "writes_over_2_32": "a result of more than 2^32 elements that is not a view",
    "shape_only": "a tensor of 2^40 to 2^63 elements, which has a shape and no data",
    "range": "a dim that is a range",
    "wildcard": "a dim that is the wildcard",
    "gradient": "a node that is differentiated through",
    "invalid": "a node that breaks a constraint",
}


def _of_input(x: Input) -> Iterator[str]:
    layout, values, dtype = x.layout, x.fill.values, x.dtype
    distinct = set(values)
    facts = {
        "transposed": layout.order,
        "stepped": layout.steps,
        "offset": layout.offset,
        "stride_0": layout.broadcast,
        "constant": x.constant,
        "tie": len(distinct) < len(values),
        "extreme": dtype.max > 1
        and (dtype.max in distinct or (dtype.min and dtype.min in distinct)),
        "nan": dtype.is_float and any(map(math.isnan, values)),
        "infinity": math.inf in distinct or -math.inf in distinct,
    }
    return (name for name, holds in facts.items() if holds)


def _of_node(node: Node, values: Mapping[str, Tensor]) -> Iterator[str]:
    result, operands = values[node.name], [values[name] for name in node.args]
    shapes, op = [x.shape for x in operands], DEFINITIONS[node.op]
    counts = [x.elements.count for x in (result, *operands)]
    axes = node.attrs.get("axis") or node.attrs.get("axes") or node.attrs.get("perm") or ()
    broadcasts = (isinstance(op, Binary) or node.op == "where") and len(set(shapes)) > 1
    first = operands[0] if operands else None
    facts = {
        "single_input_concat": node.op == "concat" and len(operands) == 1,
        "many_inputs": len(operands) >= 5,
        "repeated": len(set(node.args)) < len(operands),
        "empty": 0 in counts,
        "rank_0": () in shapes,
        "high_rank": any(len(shape) >= 5 for shape in shapes),
        "broadcast": broadcasts,
        "broadcast_0": broadcasts and 0 in result.shape and any(counts),
        "negative_axis": (axes if isinstance(axes, int) else min(axes, default=0)) < 0,
        "vector_tail": any(n > 6 and n % 8 in (1, 7) for shape in shapes for n in shape),
        "nothing_to_do": first
        and first[:2] == result[:2]
        and first.whole
        and result.whole
        and first.elements.all() == result.elements.all(),
        "vector_matmul": node.op == "matmul" and 1 in map(len, shapes),
        "over_2_31": max(counts) > 2**31,
        "over_2_32": max(counts) > 2**32,
        "writes_over_2_32": counts[0] > 2**32 and node.op not in (*VIEWS, *RESHAPES),
    }
    return (name for name, holds in facts.items() if holds)


def _of_type(type: Type) -> list[str]:
    return ["wildcard" if is_wildcard(d) else "range" for d in type.shape if isinstance(d, Range)]


def conditions(case: Case, runs: Sequence[Mapping[str, Tensor]]) -> set[tuple[str, str]]:
    """Pairs of an op and a condition that it met. Every op meets the condition "any"."""
    of_operand = {x.name: list(_of_input(x)) for x in case.inputs}
    dynamic = case.bindings[0] or any(node.op == "broadcast_with_dims" for node in case.nodes)
    types = infer(case) if dynamic else {}
    differentiated = case.ancestors([case.gradients.of]) if case.gradients else ()
    met = {(case.nodes[-1].op, "invalid")} if case.invalid else set()
    for node in valid_nodes(case):
        found = ["any", *(name for values in runs for name in _of_node(node, values))]
        found += [name for arg in node.args for name in of_operand.get(arg, ["computed"])]
        found += [name for x in (node.name, *node.args) if types for name in _of_type(types[x])]
        found += ["gradient"] * (node.name in differentiated)
        met.update((node.op, name) for name in found)
    if is_abstract(case, runs[0]):  # nothing was computed, so it says nothing of other conditions
        return {(node.op, name) for node in case.nodes for name in ("any", "shape_only")}
    return met
