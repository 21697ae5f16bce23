"""OpenVINO's faults that show in a great many ops."""

from dataclasses import replace

from shapefuzz.engine.graph.case import Case
from shapefuzz.engine.graph.infer import infer
from shapefuzz.engine.numerics.rounding import Numerics
from shapefuzz.oracles.judging.defects import Defect
from shapefuzz.oracles.judging.verdict import Verdict


def _saturating(numerics: Numerics) -> Numerics:
    return replace(numerics, saturates=True)


def _has_float64(case: Case, verdict: Verdict) -> bool:
    return verdict.kind == "value" and any(x.dtype.is_double for x in infer(case).values())


def _blurring(numerics: Numerics) -> Numerics:
    return replace(numerics, saturates=True, blurs_long_integers=True)


def _is_wrong(case: Case, verdict: Verdict) -> bool:
    return verdict.kind == "value"


def _has_an_empty_constant(case: Case, verdict: Verdict) -> bool:
    is_misshapen = verdict.kind in ("shape", "error")
    return is_misshapen and any(x.constant and 0 in x.shape for x in case.inputs)


DEFECTS = (
    Defect("the front end reads an empty constant as a scalar", _has_an_empty_constant),
    Defect("an infinite float64 becomes the greatest float32", _has_float64, _saturating),
    Defect("integers saturate where they should wrap", _is_wrong, _saturating),
    Defect("integers are computed in float32, and lose their last digits", _is_wrong, _blurring),
)
