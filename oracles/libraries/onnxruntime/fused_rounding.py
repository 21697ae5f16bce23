"""Tells where one of ONNX Runtime's fusions rounds otherwise than the nodes that it replaces."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import cycle, islice

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.numerics.dtypes import INT8, UINT8
from shapefuzz.engine.numerics.enclosure import are_numbers
from shapefuzz.engine.numerics.rounding import Allowance, Numerics
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.values.tensor import Tensor

# By the op that has the weights, those whose constants ConvMulFusion, ConvAddFusion, ConvBNFusion
# and MatMul_BatchNormalization_Fusion fold into them.
_FOLDED = {
    "conv": ["mul", "add", "batch_norm"],
    "conv_transpose": ["batch_norm"],
    "matmul": ["batch_norm"],
    "linear": ["batch_norm"],
}
_WHOLE_RECIPROCAL = Allowance(
    ("quantize",), (UINT8, INT8), 3, 1, "QLinearSoftmax rounds 1 / scale down to a whole number"
)


def _followers(case: Case, op: str) -> set[tuple[str, tuple[str, ...]]]:
    """The ops that take a result of `op`, perhaps moved about, each with its other operands."""
    reached: set[str] = set()
    found = set()
    for node in case.nodes:
        if reached.intersection(node.args):
            found.add((node.op, tuple([name for name in node.args if name not in reached])))
            if DEFINITIONS[node.op].moves_data:
                reached.add(node.name)
        if node.op == op:
            reached.add(node.name)
    return found


def _are_quarters(case: Case) -> bool:
    """Whether its floats are so short that a fold of them rounds nothing."""
    fills = [x.fill for x in case.inputs if x.dtype.is_float]
    numbers = (n for fill in fills for n in (*fill.cycle(), *dict(fill.markers).values()))
    return all(abs(n) <= 2 and not n % 0.25 for n in numbers)


def _folds_weights(case: Case, ops: set[str]) -> bool:
    fed = {x.name for x in case.inputs if not x.constant}
    return any(
        follower == "batch_norm" or not _are_quarters(case)
        for op in ops.intersection(_FOLDED)
        for follower, others in _followers(case, op)
        if follower in _FOLDED[op] and fed.isdisjoint(case.ancestors(others))
    )


def _truncates_reciprocal(case: Case) -> bool:
    scales = [
        others[0] for op, others in _followers(case, "softmax") if op == "quantize" and others
    ]
    cycles = {x.name: x.fill.cycle() for x in case.inputs}
    return any(not n or 1 / n % 1 for scale in scales for n in cycles.get(scale, [0]))


@cache
def _widened(numerics: Numerics, folds_weights: bool, truncates: bool) -> Numerics:
    overrides = (_WHOLE_RECIPROCAL,) * truncates + numerics.overrides
    return replace(numerics, folds_weights=folds_weights, overrides=overrides)


def widened_for(case: Case, numerics: Numerics) -> Numerics:
    ops = {node.op for node in case.nodes}
    folds, truncates = (
        _folds_weights(case, ops),
        "dequantize" in ops and _truncates_reciprocal(case),
    )
    return _widened(numerics, folds, truncates) if folds or truncates else numerics


def ignores_bias_scale(case: Case, values: Mapping[str, Tensor]) -> bool:
    """Whether a bias has nearly the scale of its products. The fusion into QLinearConv takes one
    within 1% for the same, on purpose (pull request 28229).
    """
    scales = {n.name: values[n.args[1]].elements for n in case.nodes if n.op == "dequantize"}
    for node in case.nodes if scales else ():
        if node.op == "conv" and len(node.args) == 3 and scales.keys() >= set(node.args):
            columns = [scales[name].all() for name in node.args]
            rows = islice(zip(*map(cycle, columns)), max(map(len, columns)))
            known = (row for row in rows if None not in row and are_numbers(row))
            gaps = [abs(data * weights / bias - 1) for data, weights, bias in known if bias]
            if 2**-22 < max(gaps, default=0) <= 0.0102:
                return True
    return False
