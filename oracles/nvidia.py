"""Where NVIDIA's GPUs depart from IEEE 754, by their documentation. docs/gpu.md has the sources."""

from dataclasses import replace
from functools import cache

from shapefuzz.engine.graph.case import Case, Node
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.numerics.dtypes import BFLOAT16, FLOAT32
from shapefuzz.engine.numerics.rounding import Allowance, Numerics
from shapefuzz.engine.ops import DEFINITIONS

# Triton's exp is ex2.approx(x * log2(e)), as CUDA's __expf is, and |x| is |log y|.
FAST_EXP = Allowance(
    ("exp",), (FLOAT32,), 2, 0, "Triton's exp errs by 2 + 1.173|x| ULP, as __expf", growth=1.173
)
# That error counts twice, since a ULP of the result may be half as coarse for its size. The sum
# with 1 then costs one ULP, and div.full two.
FAST_SIGMOID = Allowance(
    ("sigmoid",), (FLOAT32,), 7, 0, "Triton's errs by 2.35 ULP more for each |log y|", growth=2.35
)
# Beside the scatters, torch's kernels for these add into global memory.
_ATOMIC = ("index_add", "adaptive_max_pool_backward", "nll_loss", "cross_entropy")


def _is_atomic(node: Node) -> bool:
    combines = node.attrs.get("reduce") in ("add", "mean") or node.attrs.get("accumulate")
    return node.op in _ATOMIC or bool(DEFINITIONS[node.op].updates and combines)


def adds_atomically(case: Case) -> bool:
    """So does the gradient of any op that reads an element twice."""
    return bool(case.gradients) or any(map(_is_atomic, case.nodes))


@cache
def _loosened(numerics: Numerics, flushes: bool, allowances: tuple[Allowance, ...]) -> Numerics:
    overrides = allowances + numerics.overrides
    return replace(numerics, flushes_subnormals=flushes, overrides=overrides)


def flushing(case: Case, numerics: Numerics, *allowances: Allowance) -> Numerics:
    """For atom.add.f32 and the .ftz instructions, which take a subnormal for 0. Only float32 has
    them, and so does bfloat16, which is computed in it.
    """
    is_exposed = any(x.dtype in (FLOAT32, BFLOAT16) for x in infer(case).values())
    return _loosened(numerics, is_exposed, allowances)
