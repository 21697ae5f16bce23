"""OpenVINO's faults that show in a great many ops."""

from dataclasses import replace

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.numerics.dtypes import FLOAT32, INDICES
from shapefuzz.engine.numerics.enclosure import bounds
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.engine.values.evaluate import evaluate
from shapefuzz.oracles.judging.defects import Defect
from shapefuzz.oracles.judging.verdict import Verdict


def _saturating(numerics: Numerics) -> Numerics:
    return replace(numerics, saturates=True)


def _has_float64(case: Case, verdict: Verdict) -> bool:
    return verdict.kind == "value" and any(x.dtype.is_double for x in infer(case).values())


def _has_long_integers(case: Case, verdict: Verdict) -> bool:
    """Whether some integer has more digits than a float32 holds."""
    if verdict.kind != "value":
        return False
    tensors = [x for x in evaluate(case, case.bindings[verdict.binding]).values() if x.whole]
    integers = (v for x in tensors if x.dtype in INDICES for v in x.elements.all() if v)
    return any(abs(end) > 2**FLOAT32.precision for v in integers for end in bounds(v)[:2])


def _has_an_empty_constant(case: Case, verdict: Verdict) -> bool:
    return any(x.constant and 0 in x.shape for x in case.inputs)


DEFECTS = (
    Defect("the front end reads an empty constant as a scalar", _has_an_empty_constant),
    Defect("an infinite float64 becomes the greatest float32", _has_float64, _saturating),
    Defect("integers saturate where they should wrap", lambda _, v: v.kind == "value", _saturating),
    Defect("integers are computed in float32, and lose their last digits", _has_long_integers),
)
