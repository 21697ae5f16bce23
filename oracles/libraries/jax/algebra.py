"""Tells when XLA's algebraic simplifier may replace ops with others of the same real value.

JAX's FAQ says that this changes results, even from inf to 100 for log(exp(100)), and refers to the
simplifier's source for the list.
"""

from itertools import product

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.ops import DEFINITIONS

_DIVISIONS = "div reciprocal addcdiv"
# The ops that may merge with one of their operands, and the ops that made such an operand.
_MERGING = {
    "log log2 log10": "exp exp2 pow sqrt rsqrt",
    "mul square pow": "exp exp2",
    "sqrt": "mul square",
    "rsqrt": "pow reciprocal div",
    _DIVISIONS: f"{_DIVISIONS} exp exp2 pow sqrt rsqrt",
}
_PAIRS = {(a, b) for ops, made in _MERGING.items() for a in ops.split() for b in made.split()}
# Two steps of a kind are regrouped so that their constants meet: (x + 1) + 2 becomes x + 3.
_WITH_A_CONSTANT = {"add": "shift", "sub": "shift", "mul": "scaling", "div": "scaling"}
_PAIRS |= {(kind, kind) for kind in _WITH_A_CONSTANT.values()}


def may_be_rearranged(case: Case) -> bool:
    types, constants = infer(case), {x.name for x in case.inputs if x.constant}
    makers: dict[str, set[str]] = {}  # seen through casts and moves of data
    for node in case.nodes:
        op, made = DEFINITIONS[node.op], {m for x in node.args for m in makers.get(x, ())}
        if op.reads_only_shape or constants.issuperset(node.args):
            constants.update(node.results)
        if op.moves_data or node.op == "cast":
            makers |= dict.fromkeys(node.results, made)
        elif types[node.name].dtype.is_float:
            makers[node.name] = own = {node.op}
            if node.op in _WITH_A_CONSTANT and not constants.isdisjoint(node.args):
                own.add(_WITH_A_CONSTANT[node.op])
            if not _PAIRS.isdisjoint(product(own, made)):
                return True
    return False
