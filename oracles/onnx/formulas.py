"""Where the formula by which ONNX defines an op goes astray if a library follows it as written."""

import math

from shapefuzz.engine.graph.case import Case, Node
from shapefuzz.engine.numerics.dtypes import FLOAT16
from shapefuzz.engine.numerics.enclosure import bounds
from shapefuzz.engine.values.tensor import Tensor
from shapefuzz.oracles.base import Values

# The signs with which an op hands its operand to Softplus.
_SOFTPLUS_OF = {"softplus": [1], "log_sigmoid": [-1], "bce_with_logits": [1, -1], "mish": [1]}
# Those that it defines by several steps in the operand's own dtype.
_IN_STEPS = """softmax log_softmax softplus log_sigmoid hardsigmoid hardswish gelu mish swish
    bce_with_logits var_mean instance_norm""".split()


def in_float16_steps(case: Case, known: Values) -> str | None:
    """An op whose every step may be rounded to float16, so that its error has no useful bound."""
    ops = (n.op for n in case.nodes if n.op in _IN_STEPS and known[n.name].dtype is FLOAT16)
    return next(ops, None)


def _ends(x: Tensor) -> list[float]:
    known = x.elements.all() if x.whole else ()
    return [end for v in known if v is not None for end in bounds(v)[:2]]


def _softmax_may_underflow(node: Node, known: Values) -> bool:
    """LogSoftmax is the Log of a Softmax."""
    y = known[node.name]
    if node.op == "log_softmax":
        return min(_ends(y), default=0) < math.log(y.dtype.min_normal)
    if node.op == "cross_entropy" and (ends := _ends(known[node.args[0]])):
        return min(ends) - max(ends) < math.log(y.dtype.min_normal * len(ends))
    return False


def _softplus_may_overflow(node: Node, known: Values) -> bool:
    """Softplus is log(exp(x) + 1)."""
    if node.op not in _SOFTPLUS_OF:
        return False
    x, beta = known[node.args[0]], node.attrs.get("beta", 1)
    factors = [sign * beta for sign in _SOFTPLUS_OF[node.op]]
    return any(end * factor > math.log(x.dtype.max / 2) for end in _ends(x) for factor in factors)


def _stashes_in_float32(node: Node, known: Values) -> bool:
    """LayerNormalization has its statistics in float32, even of float64."""
    return node.op in ("layer_norm", "layer_norm_stats") and known[node.name].dtype.is_double


def may_go_astray(case: Case, known: Values) -> bool:
    """Whether a step of a formula may lose the range or precision of the op's own result."""
    return not case.shapes_only and any(
        strays(node, known)
        for node in case.nodes
        for strays in (_softmax_may_underflow, _softplus_may_overflow, _stashes_in_float32)
    )
