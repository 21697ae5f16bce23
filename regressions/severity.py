"""How much a finding matters, by the rule that docs/reports.md states."""

import math
from typing import NamedTuple

from shapefuzz.engine.graph.case import Case, Input, Scalar
from shapefuzz.oracles.judging.verdict import WRONG_SIGN
from shapefuzz.regressions.finding import Finding

HIGH, MEDIUM, LOW = LEVELS = "high", "medium", "low"
ORDINARY = 2**24  # the greatest such magnitude: beyond it, float32 no longer holds every integer


class Severity(NamedTuple):
    level: str
    reason: str


_OF_KIND = {
    "crash": Severity(HIGH, "it kills the process"),
    "timeout": Severity(MEDIUM, "it hangs"),
    "memory": Severity(MEDIUM, "it runs away with memory"),
    "error": Severity(LOW, "it is a refusal, which nobody takes for a result"),
    "accepted": Severity(LOW, "only an invalid program meets it"),
}


def _is_extreme(value: Scalar) -> bool:
    return bool(value) and not 1 / ORDINARY <= abs(value) <= ORDINARY


def _has_extremes(x: Input) -> bool:
    values = (*x.fill.values, *(value for _, value in x.fill.markers))
    ends = {x.dtype.min, x.dtype.max} - {0, 1}
    return any(_is_extreme(v) or v in ends or 0 < abs(v) < x.dtype.min_normal for v in values)


def _rarity(case: Case) -> str:
    """The minimiser has replaced whatever the failure does not need."""
    if any(math.prod(x.sizes(binding)) == 0 for x in case.inputs for binding in case.bindings):
        return "an empty input"
    scalars = (value for node in case.nodes for _, value in node.scalars)
    is_extreme = any(map(_has_extremes, case.inputs)) or any(map(_is_extreme, scalars))
    return "extreme values" if is_extreme else ""


def severity_of(finding: Finding) -> Severity:
    facts = finding.facts
    if facts.kind in _OF_KIND:
        return _OF_KIND[facts.kind]
    if facts.cause == WRONG_SIGN:
        return Severity(LOW, "only the sign of a zero is wrong")
    if rarity := _rarity(finding.case):
        return Severity(MEDIUM, f"it is silently wrong, but its case has {rarity}")
    return Severity(HIGH, "it is silently wrong on ordinary values")
